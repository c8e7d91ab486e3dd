// The time that the pointer or the arrow keys pick in a chart. All charts show their values at that time.

/** @type {number | undefined} */
export let cursor;

/** @param {() => void} redraw */
export function listenToCursor(redraw) {
  let frame = 0;
  /** @param {number | undefined} time */
  const move = (time) => {
    if (time === cursor) return;
    cursor = time;
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(redraw);
  };
  /** @param {Event} event */
  const plotOf = ({ target }) => {
    const plot = target instanceof Element ? target.closest('.plot') : null;
    return plot && { plot, from: Number(plot.getAttribute('data-from')), to: Number(plot.getAttribute('data-to')) };
  };
  document.addEventListener('pointermove', (event) => {
    const found = plotOf(event);
    if (!found) return move(undefined);
    const { left, width } = found.plot.getBoundingClientRect();
    move(found.from + ((event.clientX - left) / width) * (found.to - found.from));
  });
  document.addEventListener('keydown', (event) => {
    const found = plotOf(event);
    const direction = ['ArrowLeft', '', 'ArrowRight'].indexOf(event.key) - 1;
    if (!found || Math.abs(direction) !== 1) return;
    event.preventDefault();
    const { from, to } = found;
    move(Math.min(Math.max((cursor ?? to) + (direction * (to - from)) / 50, from), to));
  });
  document.addEventListener('focusout', () => move(undefined));
}
