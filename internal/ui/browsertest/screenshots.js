// Saves a picture of every view, light, dark and narrow, in the folder that the first argument names.
// A second argument is a pattern for the names of the pictures that are wanted.

import { join } from 'node:path';
import { launchBrowser, start } from './server.js';
import { fill, pushStats, rollOut } from './shop.js';

const web = 'object?resource=deployments.apps&namespace=shop&name=web';
const views = {
  overview: '',
  objects: 'objects?resource=pods',
  'objects-none': 'objects?resource=jobs.batch',
  yaml: 'object?resource=databases.example.com&namespace=shop&name=sessions',
  events: `${web}&tab=events`,
  owners: `${web}&tab=owners`,
  managers: `${web}&tab=managers`,
  history: 'object?resource=deployments.apps&namespace=shop&name=cart&tab=history',
  secret: 'object?resource=secrets&namespace=shop&name=database&tab=history',
  timeline: 'timeline',
  nodes: 'nodes',
  node: 'node?name=edge-1',
  'node-simulated': 'node?name=sim-node-1',
  pod: 'node?name=edge-1&pod=shop/cache',
};
/** @type {Record<string, import('playwright-core').BrowserContextOptions>} */
const looks = {
  light: { colorScheme: 'light', viewport: { width: 1280, height: 860 } },
  dark: { colorScheme: 'dark', viewport: { width: 1280, height: 860 } },
  narrow: { colorScheme: 'light', viewport: { width: 390, height: 860 } },
};

const [folder, pattern = ''] = process.argv.slice(2);
const server = await start('serve', '--in-memory', '--listen', '127.0.0.1:0', '--nodes', '3');
const browser = await launchBrowser();
try {
  await fill(server);
  await pushStats(server, { pushes: 55, interval: 1000, gap: 12_000 });
  await rollOut(server);
  const pages = await Promise.all(
    Object.entries(looks).map(async ([look, options]) => ({ look, page: await browser.newPage(options) })),
  );
  // The charts come first, before they end in a gap.
  for (const [name, address] of Object.entries(views).sort(([a], [b]) => Number(b === 'node') - Number(a === 'node'))) {
    for (const { look, page } of pages.filter(({ look }) => new RegExp(pattern).test(`${name}-${look}`))) {
      await page.goto(`${server.url}/ui/#/${address}`);
      await page.locator('h1').waitFor();
      if (name === 'timeline') {
        await page.getByRole('link', { name: 'Diff' }).nth(1).click();
        await page.locator('.diff').waitFor();
      }
      await page.screenshot({ path: join(folder, `${name}-${look}.png`), fullPage: name === 'node' });
      await page.goto('about:blank');
    }
  }
} finally {
  await browser.close();
  await server.stop();
}
