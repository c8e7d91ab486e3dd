// The small pieces that every view uses.

import { changed, objectAddress } from '../address.js';
import { h, svg } from '../dom.js';
import { age, number } from '../format.js';

/** @import { Child } from '../dom.js' */
/** @import { Paging, Ref, Status } from '../types.js' */

/**
 * @param {Child} title
 * @param {Child} subtitle
 * @param {Child} [actions]
 */
export function heading(title, subtitle, actions) {
  return h('header.heading', {}, h('div', {}, h('h1', {}, title), h('p', {}, subtitle)), h('div.actions', {}, actions));
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} content
 */
export function card(title, aside, ...content) {
  return h('section.card', { 'data-key': title }, h('header', {}, h('h2', {}, title), aside), ...content);
}

/**
 * @param {string} title
 * @param {Child} advice
 * @param {string} [command]
 */
export function empty(title, advice, command) {
  return h(
    'div.empty',
    { 'data-key': 'empty' },
    h('strong', {}, title),
    h('p', {}, advice),
    command && h('code', {}, command),
  );
}

/** @param {Status} status */
export function badge({ text, tone }) {
  return text !== '' && h('span.status', { class: tone }, text);
}

/** @param {Ref} object */
export function objectName({ kind, namespace, name }) {
  if (!name) return [h('span.name', {}, kind), namespace && h('span.kind', {}, ` in ${namespace}`)];
  return [
    h('span.kind', {}, kind),
    ' ',
    namespace && h('span.namespace', {}, `${namespace}/`),
    h('span.name', {}, name),
  ];
}

/**
 * @param {Ref} object
 * @param {string} [address]
 */
export function objectLink(object, address = objectAddress(object)) {
  return h('a.object', { href: address }, objectName(object));
}

/** @param {string} time */
export function ago(time) {
  return h('time', { datetime: time, title: new Date(time).toLocaleString() }, `${age(time)} ago`);
}

/** @param {Paging | undefined} paging */
export function pager(paging) {
  if (!paging || paging.total <= paging.size) return null;
  const { page, size, total } = paging;
  /** @type {(label: string, to: number) => Element} */
  const step = (label, to) => {
    const exists = to >= 1 && (to - 1) * size < total;
    const link = { href: changed({ page: to }), 'data-to-top': true };
    return h('a.button', exists ? link : { role: 'link', 'aria-disabled': 'true' }, label);
  };
  const range = `${number((page - 1) * size + 1)}–${number(Math.min(page * size, total))} of ${number(total)}`;
  return h(
    'nav.pager',
    { 'aria-label': 'Pages' },
    h('span', {}, range),
    step('Previous', page - 1),
    step('Next', page + 1),
  );
}

/**
 * @param {Child[]} columns
 * @param {Element[]} rows
 */
export function table(columns, rows) {
  const head = h(
    'thead',
    {},
    h(
      'tr',
      {},
      columns.map((column) => h('th', { scope: 'col' }, column)),
    ),
  );
  return h('div.scrolls', { 'data-key': 'table' }, h('table', {}, head, h('tbody', {}, rows)));
}

/**
 * Draws shares of a whole side by side. Text beside it must say the same.
 * @param {[share: number, tone: string][]} parts
 */
export function meter(parts) {
  let start = 0;
  const bars = parts.map(([share, tone]) => {
    const width = Math.min(share || 0, 1) * 100;
    start += width;
    return svg('rect', { class: tone, x: `${start - width}%`, width: `${width}%`, height: '100%' });
  });
  return svg('svg.meter', { 'aria-hidden': 'true' }, bars);
}
