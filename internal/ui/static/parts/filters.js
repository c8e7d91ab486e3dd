// Controls for the parameter of their name. controls.js gives them their values, and reacts to them.

import { parameter } from '../address.js';
import { h } from '../dom.js';

/**
 * @param {string} name
 * @param {string} label
 * @param {string} placeholder
 * @param {string} [shortcut]
 */
export function search(name, label, placeholder, shortcut) {
  const attributes = {
    type: 'search',
    name,
    placeholder,
    autocomplete: 'off',
    spellcheck: 'false',
    'aria-keyshortcuts': shortcut,
  };
  return h('label.field.wide', { 'data-key': name }, h('span', {}, label), h('input', attributes));
}

/**
 * @param {string} name
 * @param {string} label
 * @param {[value: string, text: string][]} choices
 * @param {string} [preset] is what an empty parameter means
 */
export function select(name, label, choices, preset) {
  const chosen = parameter(name);
  const all = !chosen || choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  const options = all.map(([value, text]) => h('option', { value, 'data-key': value }, text));
  return h(
    'label.field',
    { 'data-key': name },
    h('span', {}, label),
    h('select', { name, 'data-default': preset }, options),
  );
}

/**
 * @param {string} all names the choice that filters nothing
 * @param {string[]} values
 * @returns {[string, string][]}
 */
export function anyOf(all, values) {
  return [['', all], ...values.map((value) => /** @type {[string, string]} */ ([value, value]))];
}

/**
 * @param {string} name
 * @param {string} label
 */
export function checkbox(name, label) {
  return h('label.check', { 'data-key': name }, h('input', { type: 'checkbox', name, value: '1' }), label);
}
