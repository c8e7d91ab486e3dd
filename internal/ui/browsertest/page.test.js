// Uses the page as a person would, in headless Chromium. .ci/ui runs this.

import assert from 'node:assert/strict';
import { after, afterEach, before, beforeEach, test } from 'node:test';
import { launchBrowser, start } from './server.js';
import { fill, password, pushStats, rollOut } from './shop.js';

/** @type {import('playwright-core').Browser} */
let browser;
/** @type {import('playwright-core').Page} */
let page;
/** @type {import('./server.js').Server} */
let server;
/** @type {string[]} script errors, breaches of the content security policy, and requests for anything but the page */
let faults;

const serve = ['serve', '--in-memory', '--listen', '127.0.0.1:0'];
const configMaps = '/api/v1/namespaces/default/configmaps';
const open = (/** @type {string} */ address) => page.goto(`${server.url}/ui/#/${address}`);
const see = (/** @type {string | RegExp} */ text) => page.getByText(text).filter({ visible: true }).first().waitFor();
const follow = (/** @type {string | RegExp} */ name) => page.getByRole('link', { name }).first().click();

before(async () => {
  [browser, server] = await Promise.all([launchBrowser(), start(...serve, '--nodes', '3')]);
  await fill(server);
});
after(() => Promise.all([browser.close(), server.stop()]));

beforeEach(async () => {
  faults = [];
  page = await browser.newPage();
  page.setDefaultTimeout(90_000); // for a busy machine
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on('request', (request) => {
    if (request.method() !== 'GET' || !/^http:\/\/127\.0\.0\.1:\d+(\/|(\/\w+)?\/ui\/.*)$/.test(request.url()))
      faults.push(request.url());
  });
});
afterEach(async () => {
  await page.close();
  assert.deepEqual(faults, []);
});

test('the root leads to an overview that says what is wrong, and why', async () => {
  await page.goto(server.url);
  assert.ok(server.output.split('\n')[1].endsWith(page.url()));
  await see(/checkout:1.4.2 .* cannot be pulled/);
  await see(/Insufficient cpu/);
  await see(/mailer" cannot list resource "secrets"/);
  await see(/violates PodSecurity/);
  await see(/held by the finalizer example.com\/final-backup/);
  await see(/autoscaler sets it to 5, and gitops sets it to 3/);
  await page.locator('.problems').getByRole('link', { name: 'Deployment shop/cart' }).click();
  await page.locator('.history ins', { hasText: 'replicas: 3' }).first().waitFor({ state: 'attached' });
});

test('filters and tabs survive a reload and Back', async () => {
  await open('objects');
  await follow(/^Database/);
  await page.getByRole('columnheader', { name: 'Engine' }).waitFor();
  await page.getByLabel('Search').pressSequentially('order');
  await see('1 object found');
  await page.reload();
  await see('1 object found');
  await follow('orders');
  await see('engine: postgres');
  await follow('Managers');
  await page.locator('.blame .manager', { hasText: 'kubectl' }).first().waitFor();
  await page.goBack();
  await page.goBack();
  await see('1 object found');
  assert.equal(await page.getByLabel('Search').inputValue(), 'order');
  await page.goBack();
  await see('2 objects');
  assert.equal(await page.getByLabel('Search').inputValue(), '');
});

test('a rollout shows in the tree of owners without a reload', async () => {
  await open('object?resource=deployments.apps&namespace=shop&name=web&tab=owners');
  await see('6/6 ready');
  await rollOut(server);
  await see('0/0 ready');
  await follow(/^Events/);
  await see(/Scaled down replica set/);
});

test('the timeline is live until it is paused, and keeps the focus', async () => {
  await open('');
  await see('What is wrong');
  await page.keyboard.press('3');
  await see('History begins at');
  await page.keyboard.press('/');
  await page.keyboard.type('note-');
  await see('No change matches');
  await server.send('POST', configMaps, { metadata: { name: 'note-one' } });
  await see('note-one');
  assert.equal(await page.evaluate(() => document.activeElement?.getAttribute('name')), 'name');
  await page.keyboard.press('Tab');
  await follow('Pause');
  await server.send('POST', configMaps, { metadata: { name: 'note-two' } });
  await see('1 newer change');
  assert.equal(await page.getByText('note-two').count(), 0);
  await follow('Diff');
  await see('name: note-one');
  await page.keyboard.press('p');
  await see('note-two');
});

test('markup stays text, and a Secret stays secret', async () => {
  const markup = '<img src=x onerror=alert(1)>';
  await server.send(
    'POST',
    `/apis/rbac.authorization.k8s.io/v1/clusterroles?fieldManager=${encodeURIComponent(markup)}`,
    {
      metadata: { name: markup, annotations: { note: markup } },
    },
  );
  await open('timeline?resource=clusterroles.rbac.authorization.k8s.io');
  await follow(`ClusterRole ${markup}`);
  await page.getByRole('heading', { name: markup }).waitFor();
  assert.equal(await page.locator('main img').count(), 0);

  await open('object?resource=secrets&namespace=shop&name=database&tab=history');
  await see('password: (hidden, changed)');
  assert.doesNotMatch(await page.content(), new RegExp(`${password}|${btoa(password)}`));
});

test('charts have thresholds and gaps, and answer to the arrow keys', async () => {
  await open('nodes');
  await see('eu-west-1b');
  await follow('edge-1');
  await see('No Summary has been pushed');
  await pushStats(server, { pushes: 10, interval: 100, gap: 4000 });
  const chart = page.locator('figure', { hasText: 'Node file system' });
  await chart.getByText('Used 91.6 GiB of 100 GiB').waitFor();
  await chart.getByText('Eviction at nodefs.available<10%').waitFor();
  assert.equal(await chart.locator('line.threshold').getAttribute('y1'), '10%');
  assert.match(String(await chart.locator('path.line').getAttribute('d')), /M.*M/);
  await chart.getByRole('img', { name: 'over time' }).press('ArrowLeft');
  await chart.locator('line.cursor').waitFor({ state: 'attached' });
  await follow('gateway');
  await see('Working set 2 GiB');
});

test('no view is wider than a narrow window', async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  const cart = 'object?resource=deployments.apps&namespace=shop&name=cart&tab=';
  const tabs = ['', 'events', 'owners', 'managers', 'history'].map((tab) => cart + tab);
  for (const address of ['', 'objects', 'timeline', 'nodes', 'node?name=sim-node-1', ...tabs]) {
    await page.evaluate(() => document.querySelector('main')?.replaceChildren());
    await open(address);
    await page.locator('h1').waitFor();
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), address);
  }
});

test('it says when the server is away, and carries on when it is back', async (t) => {
  const first = await start(...serve);
  t.after(first.stop);
  await page.goto(first.url);
  await see('Nothing that you can see');
  await first.stop();
  await see('The server does not answer');
  const second = await start(...serve, '--listen', new URL(first.url).host, '--nodes', '2');
  t.after(second.stop);
  await see('sim-node-2');
  assert.equal(await page.getByText('The server does not answer').count(), 0);
});

test('the ui command shows a cluster under TLS', async (t) => {
  const secured = await start(...serve, '--tls');
  t.after(secured.stop);
  const [, command] = /mini-apiserver (ui .*)/.exec(secured.output) ?? [];
  const proxy = await start(...command.split(' '));
  t.after(proxy.stop);
  await page.goto(proxy.url);
  await see('viewing as admin');
  await secured.stop();
  await see('The server does not answer');
});
