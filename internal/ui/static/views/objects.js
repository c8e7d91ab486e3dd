// The objects of one kind, in the server's own columns, beside a list of all kinds.

import { addressOf, changed, objectAddress, parameter } from '../address.js';
import { h } from '../dom.js';
import { count, number } from '../format.js';
import { badge, empty, heading, pager, table } from '../parts/basics.js';
import { anyOf, checkbox, search, select } from '../parts/filters.js';

/** @import { CountedKind, ObjectsView } from '../types.js' */

/** @param {ObjectsView} data */
export function objects(data) {
  const { kind, kinds, paging } = data;
  const isFiltered = ['search', 'labels'].some(parameter);
  const total = data.error ? '' : ` · ${count(paging.total, 'object')}${isFiltered ? ' found' : ''}`;
  return h(
    'div.browser',
    {},
    h(
      'section',
      {},
      heading(kind.kind || kind.resource, kind.resource + total),
      h(
        'div.filters',
        { role: 'search' },
        h(
          'div.narrow-only',
          {},
          select(
            'resource',
            'Kind',
            kinds.map((k) => [k.resource, `${k.kind}${k.group && ` (${k.group})`}`]),
            kind.resource,
          ),
        ),
        kind.namespaced && select('namespace', 'Namespace', anyOf('All namespaces', data.namespaces)),
        search('search', 'Search', 'Name, label or state', '/'),
        search('labels', 'Label selector', 'app=web, tier!=cache'),
        data.columns.some((column) => column.wide) && checkbox('wide', 'All columns'),
      ),
      h('div.card', {}, data.rows.length > 0 ? [rows(data), pager(paging)] : nothing(data, isFiltered)),
    ),
    kindList(data),
  );
}

/**
 * @param {ObjectsView} data
 * @param {boolean} isFiltered
 */
function nothing({ kind, error }, isFiltered) {
  if (error) return empty('This list cannot be shown', error);
  if (isFiltered)
    return empty(
      'Nothing matches',
      h('a', { href: changed({ search: '', labels: '' }) }, 'Clear the search and the selector'),
    );
  const namespace = kind.namespaced && parameter('namespace');
  if (namespace)
    return empty(
      `No ${kind.kind} in ${namespace}`,
      h('a', { href: changed({ namespace: '' }) }, 'Look in all namespaces'),
    );
  return empty(`No ${kind.kind} yet`, 'One shows here as soon as it is created.');
}

/** @param {ObjectsView} data */
function rows({ kind, columns, rows }) {
  const shown = columns.flatMap((column, i) => (column.wide && !parameter('wide') ? [] : [{ ...column, i }]));
  /** @param {...string} names */
  const named = (...names) => shown.find((column) => names.includes(column.name));
  const linked = named('Name') ?? named('Object') ?? shown[0];
  const toned = named('Status', 'Phase') ?? named('Ready');
  const withNamespace = kind.namespaced && !parameter('namespace');
  const titles = shown.map(({ name, description }) => h('span', { title: description }, name));
  return table(
    withNamespace ? ['Namespace', ...titles] : titles,
    rows.map(({ object, status, cells }) =>
      h(
        'tr',
        { 'data-key': `${object.namespace}/${object.name}` },
        withNamespace && h('td.faint', {}, object.namespace),
        shown.map((column) => {
          const text = cells[column.i];
          // In a narrow window the column with the status is out of sight.
          const dot = column === linked && status.tone && h('span.narrow-only.status', { class: status.tone });
          if (column === linked)
            return h('td', {}, dot, h('a.name', { href: objectAddress(object) }, text || object.name));
          if (column === toned && status.tone) return h('td', {}, badge({ text, tone: status.tone }));
          return h('td', { class: text === '<none>' ? 'faint' : text.length > 48 && 'long' }, text);
        }),
      ),
    ),
  );
}

/** @param {ObjectsView} data */
function kindList({ kind, kinds }) {
  const isInUse = (/** @type {CountedKind} */ k) => k.count > 0 || k.custom || k.resource === kind.resource;
  /** @param {CountedKind[]} list */
  const groups = (list) =>
    [
      ...Map.groupBy(
        list.toSorted((a, b) => rank(a) - rank(b)),
        (k) => k.group,
      ),
    ].map(([group, members]) =>
      h(
        'div',
        { 'data-key': group },
        h('h2', { title: group }, group || 'core'),
        members.map((k) =>
          h(
            'a',
            {
              href: addressOf('objects', { resource: k.resource, namespace: parameter('namespace') }),
              'aria-current': k.resource === kind.resource && 'page',
              'data-key': k.resource,
              'data-to-top': true,
            },
            h('span', {}, k.kind),
            k.count > 0 && h('small', {}, number(k.count)),
          ),
        ),
      ),
    );
  const others = kinds.filter((k) => !isInUse(k));
  return h(
    'nav.kinds',
    { 'aria-label': 'Kinds' },
    groups(kinds.filter(isInUse)),
    others.length > 0 && h('details', {}, h('summary', {}, count(others.length, 'other kind')), groups(others)),
  );
}

/**
 * Puts the everyday groups first, and then the user's own.
 * @param {CountedKind} kind
 */
function rank({ group, custom }) {
  return ['', 'apps', 'batch'].includes(group) ? 0 : custom ? 1 : 2;
}
