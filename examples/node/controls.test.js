// Drives `serve --test-controls` from Node. Run `make build` at the root, then `npm install && npm test` here.
// MINI_APISERVER names another binary.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { after, before, beforeEach, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { CoreV1Api, KubeConfig } from '@kubernetes/client-node';

const binary = process.env.MINI_APISERVER ?? fileURLToPath(new URL('../../bin/mini-apiserver', import.meta.url));
const namespace = 'default';

/** @type {import('node:child_process').ChildProcess} */
let server;
/** @type {string} */
let url;
/** @type {CoreV1Api} */
let core;

before(async () => {
  server = spawn(binary, ['serve', '--test-controls', '--listen', '127.0.0.1:0', '--controllers', 'none'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  await once(server, 'spawn');
  // The first line comes once the server is ready, and ends with its URL.
  for await (const line of createInterface({ input: server.stdout })) {
    url = line.split(' ').at(-1);
    break;
  }
  assert.ok(url, 'the server ended before it was ready');
  const config = new KubeConfig();
  // The client refuses plain HTTP without skipTLSVerify.
  config.loadFromClusterAndUser({ name: 'test', server: url, skipTLSVerify: true }, { name: 'admin' });
  core = config.makeApiClient(CoreV1Api);
});

after(() => server.kill());

beforeEach(() => control('POST', 'reset'));

/**
 * Calls a test control, and throws if it fails.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
async function control(method, path, body) {
  const response = await fetch(`${url}/test/${path}`, { method, body: JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

/** @type {(name: string) => Promise<object>} */
const create = (name) => core.createNamespacedConfigMap({ namespace, body: { metadata: { name } } });

/** @type {() => Promise<string[]>} */
const names = async () => (await core.listNamespacedConfigMap({ namespace })).items.map((item) => item.metadata.name);

test('a reset goes back to a snapshot, or to the start', async () => {
  await create('fixture');
  await control('PUT', 'snapshots/prepared');
  await create('leftover');

  await control('POST', 'reset?snapshot=prepared');
  assert.deepEqual(await names(), ['fixture']);
  await control('POST', 'reset');
  assert.deepEqual(await names(), []);
});

test('a write happens although its answer is lost', async () => {
  const { id } = await control('POST', 'faults', { effect: 'lose-answer', on: { verb: 'create', resource: 'configmaps' }, times: 1 });
  await assert.rejects(create('settings'));
  await assert.rejects(create('settings'), { code: 409 });
  assert.deepEqual(await control('DELETE', `faults/${id}`), { hits: 1 });

  const requests = await control('GET', 'requests?verb=create&name=settings');
  assert.deepEqual(requests.map(({ code, fault }) => [code, fault]), [[201, 'lose-answer'], [409, undefined]]);
  assert.equal((await control('GET', 'changes?resource=configmaps')).length, 1);
});
