// Places the steps in rows, each below those that it reads. It takes time in step with their count.

/**
 * @param {Step[]} steps
 * @returns {{ row: number, column: number }[]} Columns count from 0.
 */
function layOut(steps) {
  const places = steps.map(() => ({ row: 0, column: 0 }));
  const latest = steps.map(() => Infinity);
  steps.forEach((step, i) => {
    for (const earlier of step.after) {
      places[i].row = Math.max(places[i].row, places[earlier].row + 1);
    }
  });
  // What reads only weights and inputs moves down to its first use, or the top row would be vast.
  for (let i = steps.length - 1; i >= 0; i--) {
    if (steps[i].after.length === 0 && latest[i] < Infinity) places[i].row = latest[i];
    for (const earlier of steps[i].after) {
      latest[earlier] = Math.min(latest[earlier], places[i].row - 1);
    }
  }

  /** @type {number[][]} */
  const rows = [];
  places.forEach(({ row }, i) => (rows[row] ??= []).push(i));
  /** @param {number} i */
  const pull = (i) => Math.min(steps.length, ...steps[i].after.map((at) => places[at].column));
  rows.forEach((row) => {
    row.sort((a, b) => pull(a) - pull(b));
    row.forEach((i, column) => (places[i].column = column));
  });
  return places;
}
