// Builds elements, and brings those on the page in line with new ones. Data only ever becomes text or an attribute.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * Makes an HTML element. The selector is a tag with its classes, as in "a.button.primary".
 * @param {string} selector
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElement(tag), classes, attributes, children);
}

/**
 * Makes an SVG element.
 * @param {string} selector
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, attributes, children);
}

/**
 * @param {Element} element
 * @param {string[]} classes
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, classes, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.classList.add(...classes);
  for (const child of children.flat(2)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(String(child));
  }
  return element;
}

/**
 * Gives an element these children. It keeps the nodes that are there where it can, and with them the focus,
 * the selection and what has been scrolled. Children that can change places carry a data-key.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function patch(parent, children) {
  const wanted = new Set(children.map(keyOf));
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const old of [...parent.childNodes]) {
    const key = keyOf(old);
    if (!wanted.has(key)) old.remove();
    else if (!spare.get(key)?.push(old)) spare.set(key, [old]);
  }
  for (const nodes of spare.values()) nodes.reverse();
  let next = parent.firstChild;
  for (const child of children) {
    const old = spare.get(keyOf(child))?.pop();
    if (old) update(old, child);
    if (old && old === next) next = old.nextSibling;
    else parent.insertBefore(old ?? child, next);
  }
  for (const old of [...spare.values()].flat()) old.remove();
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute('data-key') ?? ''}` : '';
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  if (old instanceof HTMLDetailsElement) fresh.toggleAttribute('open', old.open);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
}
