// Lines of YAML, with their keys set off.

import { h } from '../dom.js';

/** @param {string[]} lines */
export function highlight(lines) {
  let textIndent = Infinity; // lines at least this deep belong to a block of text
  return lines.map((line) => {
    if (line === '' || line.search(/\S|$/) >= textIndent) return [line];
    const [, lead, key, rest] = /^([ -]*)([^\s'"]+:|"[^"]*":|'[^']*':)( .*|)$/s.exec(line) ?? [];
    textIndent = /(:|^ *-) \|[-+\d]*$/.test(line) ? (lead?.length ?? line.search(/\S/)) + 1 : Infinity;
    return key ? [lead, h('span.key', {}, key), rest === ' (hidden)' ? h('i', {}, rest) : rest] : [line];
  });
}
