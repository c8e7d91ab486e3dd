// Numbers and times as text.

/** @param {number} value */
function rounded(value) {
  return value.toLocaleString(
    'en',
    value < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: value < 100 ? 1 : 0 },
  );
}

/** @param {number} value */
function bytes(value) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${rounded(value / 1024 ** power)} ${units[power]}`;
}

/**
 * @param {number | null | undefined} value
 * @param {string} unit is cores, bytes, bytes/s, percent or count
 */
export function quantity(value, unit) {
  if (value === null || value === undefined) return '–';
  switch (unit) {
    case 'cores':
      return value > 0 && value < 1
        ? `${rounded(value * 1000)}m`
        : `${rounded(value)} ${value === 1 ? 'core' : 'cores'}`;
    case 'bytes':
      return bytes(value);
    case 'bytes/s':
      return `${bytes(value)}/s`;
    case 'percent':
      return `${rounded(value)}%`;
    default:
      return value.toLocaleString('en', { notation: value < 1e5 ? 'standard' : 'compact', maximumFractionDigits: 1 });
  }
}

/** @param {number} value */
export function number(value) {
  return value.toLocaleString('en');
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/**
 * Returns the local time of day, with the date if that is not today's.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  const day =
    date.toDateString() === new Date().toDateString()
      ? ''
      : date.toLocaleDateString('en', { month: 'short', day: 'numeric' });
  return `${day} ${date.toTimeString().slice(0, 8)}`.trim();
}

/** @param {string} time */
export function age(time) {
  const seconds = Math.max((Date.now() - Date.parse(time)) / 1000, 0);
  if (seconds < 60) return `${Math.floor(seconds)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}
