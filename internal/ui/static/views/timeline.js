// Changes across the cluster, newest first. It is paused for as long as the address has "until".

import { addressOf, changed, parameter } from '../address.js';
import { h } from '../dom.js';
import { clock, count } from '../format.js';
import { empty, heading } from '../parts/basics.js';
import { beginning, changeRow, diffView } from '../parts/changes.js';
import { anyOf, checkbox, search, select } from '../parts/filters.js';

/** @import { Change, Diff, TimelineView } from '../types.js' */

/** @type {{key: string, changes: Change[], older: number, diffs: Map<number, Diff>} | undefined} */
let held;

/**
 * Keeps what a paused timeline shows, since a busy server soon drops it.
 * @param {TimelineView} data
 */
function hold({ changes, older, diff }) {
  const key = changed({ open: '' });
  if (!parameter('until') || held?.key !== key) held = { key, changes, older, diffs: new Map() };
  if (diff) held.diffs.set(Number(parameter('open')), diff);
  return held;
}

/** @param {TimelineView} data */
export function timeline(data) {
  const { changes, older, diffs } = hold(data);
  const isPaused = parameter('until') !== '';
  const newer = data.newer >= 100 ? '100 or more newer changes' : count(data.newer, 'newer change');
  const toggle = h(
    'a.button',
    {
      class: isPaused && 'primary',
      'data-key': 'toggle',
      'aria-keyshortcuts': 'p',
      href: changed({ until: isPaused ? '' : data.latest, open: '' }),
    },
    isPaused ? 'Resume' : 'Pause',
  );
  const hasShorterLeases =
    data.leaseSpan.since > data.span.since && (parameter('heartbeats') || parameter('resource').startsWith('leases.'));
  /** @param {Change} change */
  const row = (change) => {
    const isOpen = parameter('open') === String(change.id);
    const address = changed({ open: isOpen ? '' : change.id, until: parameter('until') || data.latest });
    const diff = diffs.get(change.id);
    const below =
      isOpen && (diff ? diffView(diff) : h('p.diff.note', {}, 'This change has since been dropped from the history.'));
    return changeRow(change, 2, h('a.button.small', { href: address, 'aria-expanded': String(isOpen) }, 'Diff'), below);
  };
  return h(
    'div',
    {},
    heading(
      'Timeline',
      [beginning(data.span), hasShorterLeases && ` That of Leases begins at ${clock(data.leaseSpan.since)}.`],
      [h('span.paused', {}, isPaused && (data.newer ? `Paused · ${newer}` : 'Paused')), toggle],
    ),
    h(
      'div.filters',
      { role: 'search' },
      search('name', 'Object', 'Name, or a part of it', '/'),
      select('resource', 'Kind', [
        ['', 'All kinds'],
        ...data.kinds.map((k) => /** @type {[string, string]} */ ([k.resource, k.kind])),
      ]),
      select('namespace', 'Namespace', anyOf('All namespaces', data.namespaces)),
      select('writer', 'Writer', anyOf('All writers', data.writers)),
      checkbox('heartbeats', 'Heartbeats and Leases'),
    ),
    h(
      'div.card',
      {},
      changes.length > 0 ? h('ol.changes', {}, changes.map(row)) : nothing(isPaused),
      older > 0 &&
        h(
          'nav.pager',
          { 'aria-label': 'Pages' },
          h('a.button', { href: changed({ until: older, open: '' }), 'data-to-top': true }, 'Older changes'),
        ),
      older === 0 && changes.length > 0 && h('p.pager', {}, beginning(data.span)),
    ),
  );
}

/** @param {boolean} isPaused */
function nothing(isPaused) {
  if (['name', 'resource', 'namespace', 'writer'].some(parameter)) {
    return empty('No change matches', h('a', { href: addressOf('timeline') }, 'Clear the filters'));
  }
  if (isPaused) return empty('Nothing is kept from before this point', 'Resume to see the latest changes.');
  return empty(
    'No changes yet',
    'Each write shows here as it happens. Try one:',
    'kubectl create deployment web --image nginx',
  );
}
