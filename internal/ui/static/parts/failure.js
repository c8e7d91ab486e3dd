// What stands in place of a view that the server has refused.

import { h } from '../dom.js';

/**
 * @param {number} code
 * @param {string} message
 */
export function failure(code, message) {
  const titles = new Map([
    [401, 'This server needs credentials'],
    [403, 'You may not see this'],
    [404, 'Not found'],
  ]);
  return h(
    'div.card.empty.failure',
    { 'data-key': 'failure' },
    h('h1', {}, titles.get(code) ?? 'The server could not answer'),
    h('p', {}, code === 401 ? 'This command serves the page with those of your kubeconfig:' : message),
    code === 401 ? h('code', {}, 'mini-apiserver ui') : h('a.button', { href: '#/' }, 'Go to the overview'),
  );
}
