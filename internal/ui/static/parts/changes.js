// One change: who made it, its fields in brief, and its diff.

import { addressOf, objectAddress } from '../address.js';
import { h } from '../dom.js';
import { clock, count } from '../format.js';
import { objectLink } from './basics.js';

/** @import { Child } from '../dom.js' */
/** @import { Change, Diff, Span } from '../types.js' */

/** @param {Change} change */
export function verb(change) {
  return h('span.verb', { class: change.verb }, change.heartbeat ? 'heartbeat' : change.verb);
}

/** @param {Change} change */
export function when({ time, revision }) {
  return h('time.clock', { datetime: time, title: `${time}, resourceVersion ${revision}` }, clock(time));
}

/** @param {Change} change */
export function writer({ writer: { user, manager, builtIn } }) {
  const name = manager || user;
  return h(
    'span.writer',
    {},
    h('a', { href: addressOf('timeline', { writer: name }), title: `All changes by ${name}` }, name),
    ' ',
    h('span', {}, builtIn ? 'built in' : `as ${user}`),
  );
}

/**
 * @param {Change} change
 * @param {number} limit
 */
export function fields(change, limit) {
  if (change.event) return h('p.fields.said', {}, h('b', {}, change.event.reason), ' ', change.event.message);
  const more = Math.max(change.fields.length - limit, 0) + change.more;
  const shown = change.fields.slice(0, limit);
  return shown.map(({ path, before, after }, i) =>
    h(
      'p.fields',
      {},
      h('span.path', {}, path),
      ' ',
      before && h('del', {}, before),
      before && after && ' → ',
      after && h('ins', {}, after),
      more > 0 && i === shown.length - 1 && h('span.more', {}, ` +${more} more`),
    ),
  );
}

/**
 * @param {Change} change
 * @param {number} limit of the fields that are shown
 * @param {Child} [action]
 * @param {Child} [below]
 */
export function changeRow(change, limit, action, below) {
  const link = objectLink(change.object, objectAddress(change.object, 'history'));
  return h(
    'li.change',
    { 'data-key': change.id },
    when(change),
    verb(change),
    h('div.subject', {}, link, fields(change, limit)),
    writer(change),
    action,
    below,
  );
}

/** @param {Diff} diff */
export function diffView({ hunks, omitted }) {
  if (hunks.length === 0) return h('p.diff.note', {}, 'Only the managed fields changed.');
  /** @param {string} line */
  const row = (line) =>
    h(line[0] === '+' ? 'ins' : line[0] === '-' ? 'del' : 'span', { 'data-sign': line[0] }, line.slice(1));
  return h(
    'div.diff',
    {},
    hunks.map(({ path, lines }, i) => [
      (path !== '' || i > 0) && h('p', {}, path || '…'),
      h('pre', {}, lines.map(row)),
    ]),
    omitted > 0 && h('p', {}, `${count(omitted, 'more line')} not shown`),
  );
}

/** @param {Span} span */
export function beginning({ since, dropped }) {
  const why = dropped ? 'older changes have been dropped to save memory' : 'the server’s start';
  return `History begins at ${clock(since)}${dropped ? ':' : ','} ${why}.`;
}
