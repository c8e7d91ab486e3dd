// The tabs of an object.

import { objectAddress } from '../address.js';
import { h } from '../dom.js';
import { number } from '../format.js';
import { ago, badge, empty, objectLink, objectName, pager, table } from '../parts/basics.js';
import { beginning, diffView, fields, verb, when, writer } from '../parts/changes.js';
import { checkbox } from '../parts/filters.js';
import { highlight } from '../parts/yaml.js';

/** @import { ObjectView, Relative } from '../types.js' */

/** @param {ObjectView} data */
export function yaml({ yaml = [] }) {
  return h(
    'pre.card.yaml',
    {},
    highlight(yaml).map((line) => h('span', {}, line, '\n')),
  );
}

/** @param {ObjectView} data */
export function events({ events = [], paging }) {
  if (events.length === 0)
    return h('div.card', {}, empty('No Events', 'Nothing has reported on this object, or its Events have expired.'));
  return h(
    'div.card.events',
    {},
    table(
      ['Last seen', 'Reason', 'Message', 'From', 'Count'],
      events.map((event) =>
        h(
          'tr',
          {},
          h('td.faint', {}, ago(event.time)),
          h(
            'td',
            {},
            badge({ text: event.reason, tone: event.type === 'Warning' ? 'bad' : '' }),
            event.type === 'Warning' && h('span.unseen', {}, ' (warning)'),
          ),
          h('td.long', {}, event.message),
          h('td.faint', {}, event.source),
          h('td', {}, number(event.count)),
        ),
      ),
    ),
    pager(paging),
  );
}

/** @param {ObjectView} data */
export function owners({ tree = [] }) {
  if (tree.length <= 1) {
    return h(
      'div.card',
      {},
      empty('No owners or dependents', 'It has no owner reference, and nothing that you can see has one to it.'),
    );
  }
  const root = h('ul');
  const lists = [root]; // the list that is open at each depth
  for (const relative of tree) {
    const depth = Math.min(relative.depth, lists.length - 1);
    const below = h('ul');
    lists[depth].append(h('li', { 'data-key': objectAddress(relative.object) }, relativeRow(relative), below));
    lists.splice(depth + 1, Infinity, below);
  }
  return h('div.card.tree', {}, root);
}

/** @param {Relative} relative */
function relativeRow({ object, status, linked, self, more }) {
  if (more) return h('p.faint', {}, `and ${number(more)} more`);
  const name =
    linked && !self ? objectLink(object, objectAddress(object, 'owners')) : h('span', {}, objectName(object));
  return h('p', { 'aria-current': self && 'true' }, name, badge(status));
}

/** @param {ObjectView} data */
export function managers({ yaml = [], managers = [], owners = [] }) {
  if (managers.length === 0) return h('div.card', {}, empty('No field managers', 'This object has no managedFields.'));
  const hue = (/** @type {number} */ index) => `hue-${index % 6}`;
  const legend = h(
    'ul.legend.managers',
    {},
    managers.map(({ name, operation, subresource, time }, i) =>
      h(
        'li',
        { class: hue(i) },
        h('b', {}, name || 'unnamed'),
        ` ${operation}${subresource && ` of ${subresource}`} `,
        time && ago(time),
      ),
    ),
  );
  let previous = '';
  const lines = highlight(yaml).map((line, i) => {
    const indexes = owners[i] ?? [];
    const names = indexes.map((index) => managers[index].name).join(', ');
    const isNew = names !== '' && names !== previous;
    previous = names;
    return h(
      'div',
      { class: indexes.length > 0 ? `owned ${hue(indexes[0])}` : undefined, title: names || undefined },
      h('span.manager', {}, isNew && names),
      h('span', {}, line),
    );
  });
  return h('div.card', {}, legend, h('pre.yaml.blame', {}, lines));
}

/** @param {ObjectView} data */
export function history({ changes = [], span, paging, object }) {
  const entries = changes.map((change) => {
    const diff = change.diff && diffView(change.diff);
    // Folded, so that what someone meant to change stands out.
    const isWhole = change.verb === 'created' || change.verb === 'deleted';
    const isStatus = change.subresource === 'status' && change.fields.length > 0;
    const folded = isWhole ? 'The whole object' : isStatus && fields(change, 1);
    return h(
      'li.card',
      { 'data-key': change.id },
      h(
        'header',
        {},
        when(change),
        verb(change),
        writer(change),
        change.subresource && h('span.count', {}, change.subresource),
        h('span.version', {}, `version ${change.revision}`),
      ),
      folded ? h('details', {}, h('summary', {}, folded), diff) : diff,
    );
  });
  return [
    h(
      'div.toolbar',
      {},
      h('p.faint', {}, span && beginning(span)),
      object.kind !== 'Lease' && checkbox('heartbeats', 'Heartbeats'),
    ),
    entries.length > 0
      ? h('ol.history.stack', {}, entries)
      : h(
          'div.card',
          {},
          empty(
            'No changes recorded',
            'This object has not changed since the history begins. Its next change will show here.',
          ),
        ),
    pager(paging),
  ];
}
