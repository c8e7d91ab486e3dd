// Charts over time, as SVG. Positions are percentages, so a chart fits any width and its text keeps its size.

import { h, svg } from '../dom.js';
import { clock, quantity } from '../format.js';
import { cursor } from './cursor.js';

/** @import { Chart, ChartSet, Figure } from '../types.js' */
/** @typedef {(value: number) => number} Scale */

/** @param {ChartSet} set */
export function charts(set) {
  return set.charts.map((chart) => draw(chart, set));
}

/**
 * Returns the top of the axis: the capacity, or else a round number whose half is round too.
 * @param {Chart} chart
 */
function ceiling({ series, capacity, unit }) {
  const peak = Math.max(...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  if (capacity) return Math.max(capacity, peak);
  if (peak <= 0) return unit === 'cores' ? 0.01 : 10;
  const scale = unit.startsWith('bytes') ? 1024 ** Math.floor(Math.log2(Math.max(peak, 1)) / 10) : 1;
  const magnitude = scale * 10 ** Math.floor(Math.log10(peak / scale));
  const top = magnitude * ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= peak * 1.02) ?? 10);
  return scale > 1 && top === 1000 * scale ? 1024 * scale : top;
}

/** @param {ChartSet} set */
function timeTicks({ from, to }) {
  const seconds = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
  const step = 1000 * (seconds.find((s) => (to - from) / s <= 4500) ?? 86400 * Math.ceil((to - from) / 4 / 864e5));
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    ticks.push({ time, label: step < 60_000 ? clock(time) : clock(time).slice(0, -3) });
  }
  return ticks;
}

/**
 * Splits a series at the values that were not measured.
 * @param {Figure[]} values
 * @param {number[]} times
 * @param {Scale} x
 * @param {Scale} y
 */
function runs(values, times, x, y) {
  /** @type {number[][][]} */
  const all = [[]];
  values.forEach((value, i) => {
    if (value === null) all.push([]);
    else all[all.length - 1].push([x(times[i]), y(value)]);
  });
  return all.filter((run) => run.length > 0);
}

/**
 * Returns the index of the values that the legend shows: those nearest the cursor, or else the latest.
 * @param {Chart} chart
 * @param {ChartSet} set
 */
function picked(chart, { times, gaps }) {
  const at = cursor;
  if (at === undefined) return times.findLastIndex((_, i) => chart.series.some(({ values }) => values[i] !== null));
  if (gaps.some(([start, end]) => start < at && at < end)) return -1;
  return times.reduce((best, time, i) => (Math.abs(time - at) < Math.abs(times[best] - at) ? i : best), 0);
}

/**
 * @param {Chart} chart
 * @param {ChartSet} set
 */
function draw(chart, set) {
  const { title, unit, series, capacity, thresholds = [] } = chart;
  const top = ceiling(chart);
  /** @type {Scale} */
  const x = (time) => Number((((time - set.from) / (set.to - set.from)) * 100).toFixed(2));
  /** @type {Scale} */
  const y = (value) => Number((100 - (Math.max(value, 0) / top) * 100).toFixed(2));
  /** @type {(selector: string, value: number) => Element} */
  const level = (selector, value) => svg(selector, { x1: 0, x2: '100%', y1: `${y(value)}%`, y2: `${y(value)}%` });
  const index = picked(chart, set);
  const marked = cursor === undefined ? undefined : (set.times[index] ?? cursor);

  const plot = svg(
    'svg.plot',
    { role: 'img', 'aria-label': `${title} over time`, tabindex: 0, 'data-from': set.from, 'data-to': set.to },
    svg(
      'g.gaps',
      {},
      set.gaps.map(([start, end]) => [
        svg('rect', { x: `${x(start)}%`, width: `${x(end) - x(start)}%`, height: '100%' }),
        x(end) - x(start) > 14 && svg('text', { x: `${x((start + end) / 2)}%`, y: '78%' }, 'no data'),
      ]),
    ),
    svg(
      'g.axis',
      {},
      [0, top / 2, top].map((value) => [
        level('line', value),
        svg('text.y', { x: -8, y: `${y(value)}%` }, value ? quantity(value, unit) : '0'),
      ]),
      timeTicks(set).map(
        ({ time, label }) => x(time) < 96 && svg('text.x', { x: `${x(time)}%`, y: '100%', dy: 18 }, label),
      ),
    ),
    series.map(({ values }, i) => line(runs(values, set.times, x, y), i, series.length === 1)),
    svg(
      'g',
      {},
      thresholds.map(({ value }) => level('line.threshold', value)),
    ),
    marked !== undefined && svg('line.cursor', { x1: `${x(marked)}%`, x2: `${x(marked)}%`, y1: 0, y2: '100%' }),
  );
  const legend = h(
    'ul.legend',
    {},
    series.map(({ name, values }, i) =>
      h(
        'li',
        { class: `hue-${i}` },
        h('span', {}, name),
        ' ',
        h('b', {}, quantity(values[index], unit)),
        capacity > 0 && ` of ${quantity(capacity, unit)}`,
      ),
    ),
    thresholds.map(({ rule, value }) =>
      h('li.threshold', { title: `Under pressure above ${quantity(value, unit)}` }, `Eviction at ${rule}`),
    ),
  );
  const caption = h(
    'figcaption',
    {},
    h('h3', {}, title),
    h('span', {}, marked === undefined ? unitName(unit) : clock(marked)),
  );
  return h('figure.card.chart', { 'data-key': title }, caption, h('div.frame', {}, plot), legend);
}

/** @param {string} unit */
function unitName(unit) {
  return (
    new Map([
      ['cores', 'cores (1000m = 1)'],
      ['percent', '% of time, 10 s average'],
      ['bytes/s', 'bytes a second'],
    ]).get(unit) ?? unit
  );
}

/**
 * @param {number[][][]} parts are runs of points
 * @param {number} hue
 * @param {boolean} isFilled
 */
function line(parts, hue, isFilled) {
  const areas = parts.map((run) => `M${run[0][0]},100L${run.join('L')}V100Z`);
  return svg(
    'g.series',
    { class: `hue-${hue}` },
    svg(
      'svg',
      { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
      isFilled && svg('path.area', { d: areas.join('') }),
      svg('path.line', { d: parts.map((run) => `M${run.join('L')}`).join('') }),
    ),
    parts.filter((run) => run.length === 1).map(([[x, y]]) => svg('circle', { cx: `${x}%`, cy: `${y}%`, r: 2.5 })),
  );
}
