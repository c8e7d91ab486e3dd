// The Summaries that were pushed to one node, as charts of the node or of one of its pods.

import { changed, objectAddress, parameter } from '../address.js';
import { h } from '../dom.js';
import { number, quantity } from '../format.js';
import { ago, badge, card, empty, heading, pager, table } from '../parts/basics.js';
import { charts } from '../parts/chart.js';
import { gauges } from '../parts/load.js';
import { problemList } from '../parts/problems.js';

/** @import { ChartSet, NodeView } from '../types.js' */

/** @param {NodeView} data */
export function node(data) {
  const { node, podCharts } = data;
  const [namespace, pod] = parameter('pod').split('/');
  const object = pod ? { resource: 'pods', kind: 'Pod', namespace, name: pod } : node.object;
  const subtitle = pod
    ? [`Pod in ${namespace}, on `, h('a', { href: changed({ pod: '' }) }, node.object.name)]
    : [h('a', { href: '#/nodes' }, 'Node'), node.zone && ` in ${node.zone}`, ' · ', badge(node.status)];
  return h(
    'div',
    {},
    heading(
      object.name,
      [...subtitle, node.pushed && ' · last push ', node.pushed && ago(node.pushed)],
      [data.charts && ranges(), h('a.button', { href: objectAddress(object) }, 'Show the object')],
    ),
    h(
      'div.stack',
      {},
      !pod &&
        data.problems.length > 0 &&
        h('div.card.own-problems', { 'data-key': 'problems' }, problemList(data.problems, false)),
      !pod && h('div.requests', { 'data-key': 'requests' }, card('Requests', null, gauges(node))),
      data.charts?.charts.length ? chartGrid(data.charts, podCharts) : h('div.card', {}, noCharts(data, Boolean(pod))),
      data.pods.length > 0 && pods(data),
    ),
  );
}

function ranges() {
  const choices = [
    ['5', '5m'],
    ['15', '15m'],
    ['60', '1h'],
    ['', 'All'],
  ];
  return h(
    'nav.segments',
    { 'aria-label': 'Time shown' },
    choices.map(([minutes, label]) =>
      h('a', { href: changed({ minutes }), 'aria-current': parameter('minutes') === minutes && 'true' }, label),
    ),
  );
}

/**
 * @param {ChartSet} own
 * @param {ChartSet} [ofPods]
 */
function chartGrid(own, ofPods) {
  const figures = charts(own);
  figures.splice(4, 0, ...(ofPods ? charts(ofPods) : []));
  return h(
    'div',
    { 'data-key': 'charts' },
    h('div.charts', {}, figures),
    own.missing.length > 0 && h('p.missing', {}, `These Summaries have no figures for: ${own.missing.join(', ')}.`),
  );
}

/**
 * @param {NodeView} data
 * @param {boolean} isPod
 */
function noCharts({ node, forbidden, charts }, isPod) {
  if (forbidden)
    return empty('You may not read this node’s stats', 'That takes the right to get nodes/proxy or nodes/status.');
  if (!charts)
    return empty(
      'No Summary has been pushed',
      'This pushes your machine’s own:',
      `mini-apiserver stats push --node ${node.object.name}`,
    );
  if (parameter('minutes'))
    return empty('No figures in this time', h('a', { href: changed({ minutes: '' }) }, 'Show all that is kept'));
  return empty(
    'No figures',
    isPod ? 'No Summary that is kept has this pod. It may not be running.' : 'This node’s Summaries hold none.',
  );
}

/** @param {NodeView} data */
function pods({ pods, paging }) {
  const columns = ['Namespace', 'Pod', 'CPU used', 'CPU requested', 'Memory used', 'Memory requested'];
  return card(
    'Pods in the last push',
    h('span.count', {}, number(paging.total)),
    table(
      columns,
      pods.map(({ object: { namespace, name }, cpu, memory, requests }) => {
        const pod = `${namespace}/${name}`;
        return h(
          'tr',
          { 'data-key': pod, 'aria-current': parameter('pod') === pod && 'true' },
          h('td.faint', {}, namespace),
          h('td', {}, h('a.name', { href: changed({ pod, page: parameter('page') }) }, name)),
          h('td', {}, quantity(cpu, 'cores')),
          h('td.faint', {}, quantity(requests?.cpu || null, 'cores')),
          h('td', {}, quantity(memory, 'bytes')),
          h('td.faint', {}, quantity(requests?.memory || null, 'bytes')),
        );
      }),
    ),
    pager(paging),
  );
}
