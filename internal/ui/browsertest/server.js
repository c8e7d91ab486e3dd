// Starts the programs that the tests and the screenshots need. MINI_APISERVER and CHROMIUM name them.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium } from 'playwright-core';

/** @param {string} name */
function setting(name) {
  const value = process.env[name];
  if (!value) throw new Error(`set ${name} to the path of that program`);
  return value;
}

export function launchBrowser() {
  // No name resolves, so none of the browser's own requests leaves the machine.
  const args = ['--disable-gpu', '--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath: setting('CHROMIUM'), args });
}

/**
 * Runs a command of mini-apiserver in a home of its own, and waits until it has printed its address.
 * @param {...string} args
 */
export async function start(...args) {
  const home = mkdtempSync(join(tmpdir(), 'mini-apiserver-ui-'));
  const child = spawn(setting('MINI_APISERVER'), args, { env: { HOME: home }, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit').then(() => rmSync(home, { recursive: true }));
  const output = String(await Promise.race([once(child.stdout, 'data'), exited]));
  const [url] = /https?:\S+/.exec(output) ?? [];
  if (!url) throw new Error(`mini-apiserver ${args[0]} did not start`);
  return {
    url,
    output,
    stop() {
      child.kill();
      return exited;
    },
    /**
     * Sends a request to the API, and returns its status.
     * @param {string} method
     * @param {string} path
     * @param {unknown} [body]
     * @param {Record<string, string>} [headers]
     */
    async send(method, path, body, headers) {
      const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
      const response = await fetch(url + path, {
        method,
        body: JSON.stringify(body),
        headers: { 'Content-Type': type, 'User-Agent': 'kubectl', ...headers },
      });
      const text = await response.text();
      if (!response.ok && response.status !== 403) throw new Error(`${method} ${path}: ${text}`);
      return response.status;
    },
  };
}

/** @typedef {Awaited<ReturnType<typeof start>>} Server */
