// What pods request, against what is allocatable.

import { h } from '../dom.js';
import { quantity } from '../format.js';
import { meter } from './basics.js';

/** @import { Amounts, Load } from '../types.js' */

/** @type {[keyof Amounts, label: string, unit: string][]} */
export const measures = [
  ['cpu', 'CPU', 'cores'],
  ['memory', 'Memory', 'bytes'],
  ['pods', 'Pods', 'count'],
];

/**
 * @param {Load} load
 * @param {keyof Amounts} name
 * @param {string} unit
 * @param {string} [label]
 */
export function gauge({ requests, allocatable }, name, unit, label) {
  const share = allocatable[name] ? requests[name] / allocatable[name] : 0;
  const of = allocatable[name] ? `of ${quantity(allocatable[name], unit)}` : 'of unknown';
  return h(
    'div.gauge',
    {},
    h(
      'p',
      {},
      label && h('span.label', {}, label),
      h('span', {}, requests[name] ? quantity(requests[name], unit) : '0', ' ', h('span.faint', {}, of)),
      h('b', {}, allocatable[name] > 0 && `${Math.round(share * 100)}%`),
    ),
    meter([[share, share > 1 ? 'bad' : share > 0.85 ? 'busy' : 'plain']]),
  );
}

/** @param {Load} load */
export function gauges(load) {
  return h(
    'div.gauges',
    {},
    measures.map(([name, label, unit]) => gauge(load, name, unit, label)),
  );
}
