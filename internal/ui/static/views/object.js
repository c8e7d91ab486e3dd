// One object: what is wrong with it, and a tab for each way to look at it.

import { addressOf, changed, objectAddress, parameter } from '../address.js';
import { h } from '../dom.js';
import { clock, number } from '../format.js';
import { ago, badge, heading } from '../parts/basics.js';
import { writer } from '../parts/changes.js';
import { problemList } from '../parts/problems.js';
import { events, history, managers, owners, yaml } from './object-tabs.js';

/** @import { ObjectView } from '../types.js' */

/** @param {ObjectView} data */
export function object(data) {
  const { object, deletion } = data;
  const tabs = [
    { id: '', label: 'YAML', render: yaml },
    { id: 'events', label: 'Events', render: events, count: data.eventCount },
    { id: 'owners', label: 'Owners', render: owners },
    { id: 'managers', label: 'Managers', render: managers },
    { id: 'history', label: 'History', render: history, count: data.changeCount },
  ];
  const open = tabs.find(({ id }) => id === parameter('tab')) ?? tabs[0];
  const list = h(
    'a',
    { href: objectAddress({ ...object, name: '' }) },
    object.kind,
    object.namespace && ` in ${object.namespace}`,
  );
  const subtitle = [
    list,
    data.created && ' · created ',
    data.created && ago(data.created),
    data.status.text && ' · ',
    badge(data.status),
  ];
  return h(
    'div',
    {},
    heading(object.name, subtitle, links(data)),
    labels(data),
    deletion &&
      h(
        'p.card.note.gone',
        {},
        `Deleted at ${clock(deletion.time)} by `,
        writer(deletion),
        '. This is how it last was.',
      ),
    data.problems.length > 0 &&
      h('div.card.own-problems', { 'data-key': 'problems' }, problemList(data.problems, false)),
    h(
      'nav.tabs',
      { 'aria-label': 'Sides of this object' },
      tabs.map((tab) =>
        h(
          'a',
          { href: changed({ tab: tab.id }), 'aria-current': tab === open && 'page' },
          tab.label,
          tab.count ? h('span.count', {}, number(tab.count)) : null,
        ),
      ),
    ),
    h('div', { 'data-key': `tab ${open.id}` }, open.render(data)),
  );
}

/** @param {ObjectView} data */
function links({ object: { resource, namespace, name }, node, deletion }) {
  const charts = resource === 'nodes' ? { name } : node && { name: node, pod: `${namespace}/${name}` };
  return [
    charts && !deletion && h('a.button', { href: addressOf('node', charts) }, 'Charts'),
    h('a.button', { href: addressOf('timeline', { resource, namespace, name }) }, 'Show in timeline'),
  ];
}

/** @param {ObjectView} data */
function labels({ object: { resource, namespace }, labels }) {
  const pairs = Object.entries(labels ?? {}).map((pair) => pair.join('='));
  return (
    pairs.length > 0 &&
    h(
      'ul.labels',
      { 'aria-label': 'Labels' },
      pairs.map((pair) =>
        h('li', {}, h('a', { href: addressOf('objects', { resource, namespace, labels: pair }) }, pair)),
      ),
    )
  );
}
