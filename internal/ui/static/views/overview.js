// What is wrong, and then what there is.

import { addressOf, objectAddress } from '../address.js';
import { h } from '../dom.js';
import { count, number } from '../format.js';
import { badge, card, empty, heading, meter, objectLink, pager } from '../parts/basics.js';
import { changeRow } from '../parts/changes.js';
import { problemList } from '../parts/problems.js';

/** @import { Overview, Ref, Tally } from '../types.js' */

/** @param {Overview} data */
export function overview(data) {
  const { nodes, workloads, pods } = data;
  const subtitle = `Kubernetes ${data.release} · ${count(data.namespaces, 'namespace')} · viewing as ${data.user}`;
  return h(
    'div',
    {},
    heading('Overview', subtitle),
    h(
      'div.overview',
      {},
      h('div.stack', {}, problems(data), recent(data)),
      h(
        'div.stack',
        {},
        tally('Pods', pods, addressOf('objects', { resource: 'pods' }), 'No pods to show.', objectAddress),
        tally(
          'Workloads',
          workloads,
          addressOf('objects', { resource: 'deployments.apps' }),
          'No Deployments, StatefulSets, DaemonSets or Jobs to show.',
          (object) => objectAddress(object, 'owners'),
        ),
        tally('Nodes', nodes, addressOf('nodes'), 'No nodes to show.', ({ name }) => addressOf('node', { name })),
      ),
    ),
  );
}

/** @param {Overview} data */
function problems({ problems, paging }) {
  const none =
    'Pods that do not start, refused requests, stuck deletions and writers who fight over an object would show here.';
  return card(
    'What is wrong',
    paging.total > 0 && h('span.count.bad', {}, number(paging.total)),
    paging.total > 0 ? problemList(problems, true) : empty('Nothing that you can see', none),
    pager(paging),
  );
}

/** @param {Overview} data */
function recent({ changes }) {
  return card(
    'Latest changes',
    h('a.aside', { href: addressOf('timeline') }, 'Timeline'),
    changes.length > 0
      ? h(
          'ol.changes.brief',
          {},
          changes.map((change) => changeRow(change, 1)),
        )
      : empty(
          'No changes yet',
          'Each write shows here as it happens. Try one:',
          'kubectl create deployment web --image nginx',
        ),
  );
}

/**
 * @param {string} title
 * @param {Tally} counts
 * @param {string} all is the address of the whole list
 * @param {string} none
 * @param {(object: Ref) => string} addressFor
 */
function tally(title, { total, good, busy, bad, items }, all, none, addressFor) {
  const link = h('a.aside', { href: all, 'aria-label': `All ${title}` }, 'All');
  if (total === 0) return card(title, link, h('p.note', {}, none));
  /** @type {[number, string, string][]} */
  const shares = [
    [good, 'good', 'fine'],
    [busy, 'busy', 'waiting'],
    [bad, 'bad', 'failing'],
  ];
  return card(
    title,
    [h('span.count', {}, number(total)), link],
    h(
      'div.tally',
      {},
      meter(shares.map(([value, tone]) => [value / total, tone])),
      h(
        'p',
        {},
        shares.map(([value, tone, word]) => value > 0 && badge({ text: `${number(value)} ${word}`, tone })),
      ),
    ),
    items.length > 0 &&
      h(
        'ul.rows',
        {},
        items.map(({ object, status }) =>
          h('li', { 'data-key': objectAddress(object) }, objectLink(object, addressFor(object)), badge(status)),
        ),
        total > items.length && h('li.faint', {}, `and ${number(total - items.length)} more`),
      ),
  );
}
