// A list of what is wrong, each with its cause.

import { objectAddress } from '../address.js';
import { h } from '../dom.js';
import { ago, objectLink } from './basics.js';

/** @import { Problem } from '../types.js' */

/** The tab that tells most about each category. */
const tabs = new Map([['Pod', 'events'], ['Workload', 'events'], ['Node', 'events'], ['Fight', 'history']]);

/**
 * @param {Problem[]} problems
 * @param {boolean} withLinks is false on the page of the object itself
 */
export function problemList(problems, withLinks) {
  return h('ul.problems', {}, problems.map((problem) => {
    const { category, object, what } = problem;
    const address = problem.exists ? objectAddress(object, tabs.get(category)) : objectAddress({ ...object, name: '' });
    const title = withLinks ? [objectLink(object, address), category === 'Refusal' ? ': ' : ' ', what] : `${what[0].toUpperCase()}${what.slice(1)}`;
    return h('li', { 'data-key': address + what },
      h('span.category', { class: ['Node', 'Pod', 'Workload'].includes(category) ? 'bad' : 'busy' }, category),
      h('div', {}, h('p.what', {}, title), h('p.cause', {}, problem.cause)),
      h('p.when', {}, Date.parse(problem.time) > 0 && ago(problem.time), h('span', {}, problem.note)),
    );
  }));
}
