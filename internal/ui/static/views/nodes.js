// Requests against capacity, by zone and by node.

import { addressOf, changed, parameter } from '../address.js';
import { h } from '../dom.js';
import { count, quantity } from '../format.js';
import { ago, badge, card, empty, heading, pager, table } from '../parts/basics.js';
import { anyOf, search, select } from '../parts/filters.js';
import { gauge, gauges, measures } from '../parts/load.js';

/** @import { NodeRow, NodesView } from '../types.js' */

/** @param {NodesView} data */
export function nodes({ zones, nodes, paging, partial }) {
  const caveat = partial ? ' Only the pods that you may read are counted.' : '';
  const subtitle = `What pods request of what is allocatable, by zone.${caveat}`;
  if (zones.length === 0) {
    const advice = 'Start the server with --nodes to simulate some, or push this machine’s stats to one:';
    return h(
      'div',
      {},
      heading('Nodes', subtitle),
      h('div.card', {}, empty('No nodes', advice, 'mini-apiserver stats push --node laptop')),
    );
  }
  const names = zones.map(({ name }) => name).filter(Boolean);
  const columns = ['Node', 'Status', 'CPU requests', 'Memory requests', 'Pods', 'CPU used', 'Memory used', 'Last push'];
  return h(
    'div',
    {},
    heading('Nodes', subtitle),
    h(
      'div.zones',
      {},
      zones.map((zone) => card(zone.name || 'No zone', h('span.aside', {}, count(zone.nodes, 'node')), gauges(zone))),
    ),
    h(
      'div.filters',
      { role: 'search' },
      search('search', 'Search', 'Name, label or state', '/'),
      (names.length > 0 || parameter('zone')) && select('zone', 'Zone', anyOf('All zones', names)),
    ),
    h(
      'div.card',
      {},
      nodes.length > 0
        ? [table(columns, nodes.map(row)), pager(paging)]
        : empty('No node matches', h('a', { href: changed({ search: '', zone: '' }) }, 'Clear the filters')),
    ),
  );
}

/** @param {NodeRow} node */
function row(node) {
  const { name } = node.object;
  return h(
    'tr',
    { 'data-key': name },
    h('td', {}, h('a.name', { href: addressOf('node', { name }) }, name), h('small', {}, node.zone)),
    h('td', {}, badge(node.status)),
    measures.map(([measure, , unit]) => h('td', {}, gauge(node, measure, unit))),
    h('td', {}, quantity(node.cpu, 'cores')),
    h('td', {}, quantity(node.memory, 'bytes')),
    h('td.faint', {}, node.pushed ? ago(node.pushed) : '–'),
  );
}
