// The address holds all of a view's state, as "#/VIEW?PARAMETERS". The server is asked for the same.

/** @import { Ref } from './types.js' */
/** @typedef {Record<string, string | number | undefined>} Parameters */

export function current() {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { view: view || 'overview', parameters: new URLSearchParams(query) };
}

/** @param {string} name */
export function parameter(name) {
  return current().parameters.get(name) ?? '';
}

/**
 * Returns a view's address. Empty parameters are left out.
 * @param {string} view
 * @param {Parameters} [parameters]
 */
export function addressOf(view, parameters = {}) {
  const query = new URLSearchParams(
    Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])),
  );
  return `#/${view === 'overview' ? '' : view}${query.size ? `?${query}` : ''}`;
}

/**
 * Returns the current address with some parameters changed. It leads to the first page, unless they name another.
 * @param {Parameters} changes
 */
export function changed(changes) {
  const { view, parameters } = current();
  return addressOf(view, { ...Object.fromEntries(parameters), page: '', ...changes });
}

/**
 * @param {Ref} object
 * @param {string} [tab]
 */
export function objectAddress({ resource, namespace, name }, tab) {
  return addressOf(name ? 'object' : 'objects', { resource, namespace, name, tab });
}
