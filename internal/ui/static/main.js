// Asks the server for the view that the address names, again and again, and shows each answer.

import { current } from './address.js';
import { listenToControls, syncControls } from './controls.js';
import { patch } from './dom.js';
import { clock } from './format.js';
import { listenToCursor } from './parts/cursor.js';
import { failure } from './parts/failure.js';
import { node } from './views/node.js';
import { nodes } from './views/nodes.js';
import { object } from './views/object.js';
import { objects } from './views/objects.js';
import { overview } from './views/overview.js';
import { timeline } from './views/timeline.js';

/** @type {Map<string, {section: string, render: (data: any) => Element}>} */
const views = new Map([
  ['overview', { section: 'overview', render: overview }],
  ['objects', { section: 'objects', render: objects }],
  ['object', { section: 'objects', render: object }],
  ['timeline', { section: 'timeline', render: timeline }],
  ['nodes', { section: 'nodes', render: nodes }],
  ['node', { section: 'nodes', render: node }],
]);

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const main = element('main');

/** What is on the page: its address, the part of that which makes it another page, and when it was fetched. */
let shown = { hash: '', place: '', time: 0, render: () => failure(404, '') };
let request = new AbortController();
let timer = 0;

async function refresh() {
  request.abort();
  clearTimeout(timer);
  const { signal } = (request = new AbortController());
  const [hash, started] = [location.hash, performance.now()];
  const render = await load(signal).catch(() => undefined);
  if (signal.aborted || hash !== location.hash) return;
  // A slow answer is followed by a long rest, so that a watched server keeps most of its time for its clients.
  const rest = Math.min(Math.max(4 * (performance.now() - started), 1000), 5000);
  timer = window.setTimeout(() => document.hidden || refresh(), rest);
  showConnection(render !== undefined);
  if (render) show(render);
}

/**
 * Returns what draws the current view. It fails if the server is away.
 * @param {AbortSignal} signal
 * @returns {Promise<() => Element>}
 */
async function load(signal) {
  const { view, parameters } = current();
  const known = views.get(view);
  if (!known) return () => failure(404, 'This address names no view.');
  const response = await fetch(`api/${view}?${parameters}`, {
    signal: AbortSignal.any([signal, AbortSignal.timeout(15_000)]),
  });
  if (response.status === 502) throw new Error('the server behind `mini-apiserver ui` is away');
  const text = await response.text();
  const data = response.headers.get('Content-Type') === 'application/json' ? JSON.parse(text) : { message: text };
  return () => (response.ok ? known.render(data) : failure(response.status, data.message));
}

/** @param {() => Element} render */
function show(render) {
  const { view, parameters } = current();
  const subject = view === 'object' || view === 'node' ? ['resource', 'namespace', 'name', 'pod'] : [];
  const place = [view, ...subject.map((name) => parameters.get(name))].join();
  const before = shown;
  shown = { hash: location.hash, place, time: Date.now(), render };
  if (place !== before.place) main.replaceChildren();
  patch(main, [render()]);
  syncControls(main, shown.hash !== before.hash);
  document.title = `${main.querySelector('h1')?.textContent} · mini-apiserver`;
  if (place !== before.place && before.place) main.focus({ preventScroll: true });
  if (shown.hash !== before.hash || !before.place) {
    const top = history.state?.top ?? (place === before.place ? undefined : 0);
    if (top !== undefined) window.scrollTo(0, top);
  }
}

/** @param {boolean} isUp */
function showConnection(isUp) {
  document.body.dataset.link = isUp ? 'up' : 'down';
  element('link').textContent = isUp ? 'Live' : 'Offline';
  const stale = shown.time ? ` This is how things stood at ${clock(shown.time)}.` : '';
  const text = isUp ? '' : `The server does not answer.${stale} The page carries on by itself when it is back.`;
  if (element('notice').textContent !== text) element('notice').textContent = text;
}

function navigate() {
  const section = views.get(current().view)?.section;
  for (const link of document.querySelectorAll('[data-section]')) {
    link.setAttribute('aria-current', link.getAttribute('data-section') === section ? 'page' : 'false');
  }
  refresh();
}

// The browser would restore the position before the view has arrived.
history.scrollRestoration = 'manual';
let scrolling = 0;
addEventListener('scroll', () => {
  clearTimeout(scrolling);
  scrolling = window.setTimeout(() => shown.hash === location.hash && history.replaceState({ top: scrollY }, ''), 100);
});
addEventListener('hashchange', navigate);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
element('skip').addEventListener('click', () => main.focus());
listenToControls(refresh);
listenToCursor(() => shown.hash === location.hash && patch(main, [shown.render()]));
navigate();
