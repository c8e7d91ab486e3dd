// Fills a cluster with a small web shop, in which one of each thing that the page reports is wrong.

import { setTimeout as sleep } from 'node:timers/promises';

/** @import { Server } from './server.js' */

export const password = 'hunter2-correct-horse';
const [mebi, gibi] = [2 ** 20, 2 ** 30];
const deployments = '/apis/apps/v1/namespaces/shop/deployments';

/**
 * @param {string} name
 * @param {number} replicas
 * @param {Record<string, string>} annotations
 */
function deployment(name, replicas, annotations = {}, cpu = '1500m') {
  const labels = { app: name };
  const container = { name, image: `example.com/shop/${name}:1.4.2`, resources: { requests: { cpu, memory: '4Gi' } } };
  const template = { metadata: { labels, annotations }, spec: { containers: [container] } };
  return {
    metadata: { name, labels: { ...labels, team: 'storefront' } },
    spec: { replicas, selector: { matchLabels: labels }, template },
  };
}

/** @param {Server} server has three simulated nodes */
export async function fill({ send }) {
  for (const [i, zone] of ['eu-west-1a', 'eu-west-1b', 'eu-west-1b'].entries()) {
    await send('PATCH', `/api/v1/nodes/sim-node-${i + 1}`, {
      metadata: { labels: { 'topology.kubernetes.io/zone': zone } },
    });
  }
  await send('POST', '/api/v1/nodes', {
    metadata: { name: 'edge-1', labels: { 'topology.kubernetes.io/zone': 'eu-west-1c' } },
    spec: { taints: [{ key: 'edge', effect: 'NoSchedule' }] },
    status: { capacity: { cpu: '8', memory: '16Gi', pods: '110' } },
  });
  await send('POST', '/api/v1/namespaces', {
    metadata: { name: 'shop', labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } },
  });
  await addCustomResources(send);
  await send('POST', deployments, deployment('web', 6));
  await send('POST', deployments, deployment('cart', 3));
  await send('POST', deployments, deployment('checkout', 3, { 'mini-apiserver.io/image-pull': 'fail' }));
  await send('POST', deployments, deployment('payments', 1, { 'mini-apiserver.io/exit-code': '137' }));
  await send('POST', deployments, deployment('search', 1, {}, '48'));
  await send('POST', '/api/v1/namespaces/shop/services', {
    metadata: { name: 'web' },
    spec: { selector: { app: 'web' }, ports: [{ port: 80 }] },
  });

  const secrets = '/api/v1/namespaces/shop/secrets';
  await send('POST', secrets, { metadata: { name: 'database' }, stringData: { user: 'shop', password: 'first' } });
  await send('PATCH', `${secrets}/database`, { stringData: { password } });
  await send('GET', secrets, undefined, {
    'Impersonate-User': 'system:serviceaccount:shop:mailer',
    'User-Agent': 'mailer',
  });
  await send('POST', '/api/v1/namespaces/shop/pods', {
    metadata: { name: 'debug' },
    spec: { hostNetwork: true, containers: [{ name: 'shell', image: 'busybox' }] },
  });
  for (let turn = 0; turn < 3; turn++) {
    await send('PATCH', `${deployments}/cart?fieldManager=autoscaler`, { spec: { replicas: 5 } });
    await send('PATCH', `${deployments}/cart?fieldManager=gitops`, { spec: { replicas: 3 } });
  }
}

/** @param {Server['send']} send */
async function addCustomResources(send) {
  const column = (/** @type {string} */ name) => ({ name, type: 'string', jsonPath: `.spec.${name.toLowerCase()}` });
  await send('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: 'databases.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { plural: 'databases', kind: 'Database' },
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          additionalPrinterColumns: [column('Engine'), column('Size')],
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        },
      ],
    },
  });
  const databases = '/apis/example.com/v1/namespaces/shop/databases';
  for (const name of ['orders', 'sessions']) {
    const metadata = { name, finalizers: ['example.com/final-backup'] };
    await send('POST', databases, {
      apiVersion: 'example.com/v1',
      kind: 'Database',
      metadata,
      spec: { engine: 'postgres', size: '20Gi' },
    });
  }
  await send('DELETE', `${databases}/sessions`);
}

/** @param {Server} server */
export function rollOut({ send }) {
  const { containers } = deployment('web', 6).spec.template.spec;
  containers[0].image = 'example.com/shop/web:1.5.0';
  return send('PATCH', `${deployments}/web?fieldManager=helm`, { spec: { template: { spec: { containers } } } });
}

/**
 * Pushes Summaries to edge-1, but none for a while in the middle.
 * @param {Server} server
 * @param {{pushes: number, interval: number, gap: number}} pace in milliseconds
 */
export async function pushStats({ send }, { pushes, interval, gap }) {
  for (let i = 0; i < pushes; i++) {
    await send('PUT', '/api/v1/nodes/edge-1/status/stats', summary(i, i / pushes));
    await sleep(i === Math.floor(pushes * 0.55) ? gap : interval);
  }
}

/**
 * @param {number} i counts the pushes
 * @param {number} progress runs from 0 to 1
 */
function summary(i, progress) {
  const wave = (/** @type {number} */ phase) => 1 + 0.3 * Math.sin(i / 4 + phase) + 0.1 * Math.sin(i * 1.7 + phase);
  const psi = (/** @type {number} */ avg10) => ({ some: { total: 0, avg10, avg60: 0, avg300: 0 } });
  /** @type {(cores: number, bytes: number, phase: number) => object} */
  const usage = (cores, bytes, phase) => ({
    cpu: { usageNanoCores: Math.round(cores * 1e9 * wave(phase)), psi: psi(4 * wave(phase)) },
    memory: {
      workingSetBytes: Math.round(bytes),
      availableBytes: Math.round(16 * gibi - bytes),
      psi: psi(9 * progress ** 3),
    },
    io: { psi: psi(wave(phase + 2)) },
    network: {
      rxBytes: Math.round((i + 1 + Math.sin(i / 2)) * 3 * mebi),
      txBytes: Math.round((i + 1 + Math.sin(i / 3)) * mebi),
    },
  });
  const fs = (/** @type {number} */ used) => ({
    capacityBytes: 100 * gibi,
    availableBytes: Math.round((100 - used) * gibi),
    inodes: 6e6,
    inodesFree: Math.round(6e6 - used * 2e4),
  });
  return {
    node: { ...usage(2.4, (8 + 5 * progress) * gibi, 0), fs: fs(70 + 24 * progress), runtime: { imageFs: fs(41) } },
    pods: ['cache', 'gateway', 'log-shipper'].map((name, n) => ({
      podRef: { namespace: 'shop', name },
      ...usage(0.9 / (n + 1), (n ? 2 / n : 1 + 5 * progress) * gibi, n * 2),
    })),
  };
}
