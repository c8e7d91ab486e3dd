// A list of what is wrong, each with its cause.

import { addressOf, objectAddress } from '../address.js';
import { h } from '../dom.js';
import { ago, objectLink } from './basics.js';

/** @import { Problem } from '../types.js' */

/** The tab that tells most about each category. */
const tabs = new Map([
  ['Pod', 'events'],
  ['Workload', 'events'],
  ['Fight', 'history'],
]);

/** @param {Problem} problem */
function addressFor({ category, object, exists }) {
  if (category === 'Node') return addressOf('node', { name: object.name });
  return exists ? objectAddress(object, tabs.get(category)) : objectAddress({ ...object, name: '' });
}

/**
 * @param {Problem[]} problems
 * @param {boolean} withLinks is false on the page of the object itself
 */
export function problemList(problems, withLinks) {
  return h(
    'ul.problems',
    {},
    problems.map((problem) => {
      const { category, object, what } = problem;
      const address = addressFor(problem);
      const title = withLinks
        ? [objectLink(object, address), category === 'Refusal' ? ': ' : ' ', what]
        : `${what[0].toUpperCase()}${what.slice(1)}`;
      return h(
        'li',
        { 'data-key': address + what },
        h('span.category', { class: ['Node', 'Pod', 'Workload'].includes(category) ? 'bad' : 'busy' }, category),
        h('p.what', { class: category === object.kind && 'of-category' }, title),
        h('p.when', {}, Date.parse(problem.time) > 0 && ago(problem.time), h('span', {}, problem.note)),
        h('p.cause', {}, problem.cause),
      );
    }),
  );
}
