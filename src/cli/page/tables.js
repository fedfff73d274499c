// The tables beside the graph.

const ROWS_SHOWN = 50;

/**
 * @param {Row[]} rows
 * @param {(step: number) => void} select
 */
function table(rows, select) {
  const lines = rows.slice(0, ROWS_SHOWN).map(({ cells, step }) => {
    const line = element("tr", ...cells.map((cell) => element("td", cell)));
    if (step !== undefined) {
      line.tabIndex = 0;
      line.onclick = () => select(step);
      line.onkeydown = (event) => event.key === "Enter" && select(step);
    }
    return line;
  });
  const rest = rows.length > ROWS_SHOWN ? [element("caption", `and ${rows.length - ROWS_SHOWN} more`)] : [];
  for (const caption of rest) caption.style.captionSide = "bottom";
  return element("table", ...rest, ...lines);
}

/**
 * @param {Step[]} steps
 * @param {number} index
 * @returns {Row[]}
 */
function detailRows(steps, index) {
  const step = steps[index];
  const facts = [
    ["Kernel", `${step.kernel}, on ${step.backend}`],
    ["Module", step.source || "(root)"],
    ["Line", step.line],
    ["Result", step.result],
    ["Weights", step.weight_bytes ? formatBytes(step.weight_bytes) : ""],
    ["Arena in use", formatBytes(step.live_bytes)],
    ["Time", step.ms === undefined ? "" : formatTime(step)],
    ["On the CPU", step.reason ?? ""],
  ];
  return [
    ...facts.filter(([, value]) => value).map((cells) => ({ cells })),
    ...step.after.map((at) => ({ cells: ["Reads", `${at}: ${steps[at].kernel}`], step: at })),
  ];
}

/**
 * @param {Method} method
 * @returns {Row[]}
 */
function signatureRows({ inputs, outputs }) {
  const given = inputs.map(({ name, dtype, dims }) => {
    const sizes = dims.map(({ min, max }) => (min === max ? min : `${min}..${max ?? ""}`));
    return ["input", name, `${dtype} [${sizes.join(", ")}]`];
  });
  const results = outputs.map((x, i) => ["output", `output_${i}`, `${x.dtype} ${x.shape}`]);
  return [...given, ...results].map((cells) => ({ cells }));
}

/**
 * @param {ModelReport} report
 * @param {Method} method
 * @returns {Row[]}
 */
function quantizationRows({ quantization }, { name, steps }) {
  if (!quantization) return [];
  const decibels = (/** @type {number | null} */ snr) =>
    snr === null ? "" : snr >= 999 ? "exact" : `${snr.toFixed(1)} dB`;
  // A layer's weights are read by the step that it became, which may be named after a neighbour.
  const stepOf = new Map();
  steps.forEach((step, i) => {
    const known = steps[stepOf.get(step.source)];
    if (!known || known.weight_bytes < step.weight_bytes) stepOf.set(step.source, i);
  });
  const outputs = quantization.outputs.filter((output) => output.method === name);
  const layers = quantization.layers.filter((layer) => layer.method === name);
  return [
    ...outputs.map(({ index, snr }) => ({ cells: [decibels(snr), "", `output_${index}`] })),
    ...layers.map(({ module, scheme, snr, note }) => {
      const step = stepOf.get(module);
      const origin = step === undefined ? module : originOf(steps[step]);
      return { cells: [decibels(snr), scheme, note ? `${origin}: ${note}` : origin], step };
    }),
  ];
}

/**
 * Each is a title, its rows, and whether it starts open.
 * @param {ModelReport} report
 * @param {Method} method
 * @returns {[string, Row[], boolean][]}
 */
function tablesOf(report, method) {
  /**
   * The steps that have some of an amount, with the most first.
   * @param {(step: Step) => number} amount
   * @param {(step: Step) => string[]} describe
   */
  const ranked = (amount, describe) =>
    [...method.steps.entries()]
      .filter(([, step]) => amount(step) > 0)
      .sort(([, a], [, b]) => amount(b) - amount(a))
      .map(([index, step]) => ({ cells: [...describe(step), originOf(step)], step: index }));
  return [
    ["Signature", signatureRows(method), true],
    ["Profile, slowest first", ranked((x) => x.ms ?? 0, (x) => [formatTime(x), x.kernel]), true],
    ["Quantization: signal to noise, worst first", quantizationRows(report, method), true],
    ["Steps that stay on the CPU", ranked((x) => +!!x.reason, (x) => [x.kernel, x.reason ?? ""]), true],
    ["Copies that remain", ranked((x) => +(x.kernel === "copy"), (x) => [x.result]), false],
    ["Weights", ranked((x) => x.weight_bytes, (x) => [formatBytes(x.weight_bytes), x.kernel]), false],
  ];
}
