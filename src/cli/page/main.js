// Shows one method at a time, and keeps its views on the same step.

/**
 * @param {ModelReport} report
 * @param {Method} method
 */
function showMethod(report, method) {
  const { steps } = method;
  /** @param {number} step */
  const select = (step) => {
    if (!(step in steps)) return;
    graph.reveal(step);
    arena.reveal(step);
    part("details").replaceChildren(element("h2", `Step ${step}`), table(detailRows(steps, step), select));
  };
  const graph = new GraphView(steps, select);
  const arena = new ArenaView(method, select);
  part("details").replaceChildren();
  part("graph").onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move === undefined) return;
    event.preventDefault();
    select(graph.selected + move);
  };

  const sections = tablesOf(report, method).filter(([, rows]) => rows.length > 0);
  part("tables").replaceChildren(
    ...sections.map(([title, rows, open]) =>
      Object.assign(element("details", element("summary", title), table(rows, select)), { open }),
    ),
  );
  part("legend").replaceChildren(
    ...[...new Set(steps.map((step) => step.backend))].map((backend) => {
      const key = element("span", `${backend}: ${steps.filter((x) => x.backend === backend).length}`);
      key.dataset.backend = backend;
      return key;
    }),
  );
  attachSearch(graph, select);
}

/**
 * @param {GraphView} graph
 * @param {(step: number) => void} select
 */
function attachSearch(graph, select) {
  const box = /** @type {HTMLInputElement} */ (part("search"));
  const texts = graph.steps.map((x) => `${x.kernel} ${x.backend} ${originOf(x)} ${x.result}`.toLowerCase());
  /** @type {number[]} */
  let found = [];
  let position = 0;
  const show = () => {
    const count = found.length ? `${position + 1} of ${found.length}` : "no steps match";
    part("matches").textContent = graph.matches ? count : "";
    found.length ? select(found[position]) : graph.draw();
  };
  const search = () => {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    found = [...texts.keys()].filter((i) => words.length && words.every((x) => texts[i].includes(x)));
    graph.matches = words.length ? new Set(found) : undefined;
    position = 0;
    show();
  };
  box.oninput = search;
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || !found.length) return;
    position = (position + (event.shiftKey ? found.length - 1 : 1)) % found.length;
    show();
  };
  search();
}

/** @param {ModelReport} report */
function showReport(report) {
  document.title = part("file").textContent = report.file;
  const rest = Math.max(0, report.file_bytes - report.weight_bytes);
  part("sizes").textContent =
    `${formatBytes(report.file_bytes)}: weights ${formatBytes(report.weight_bytes)}, ` +
    `the rest ${formatBytes(rest)}; state ${formatBytes(report.state_bytes)}` +
    (report.npu ? `; for the NPU ${report.npu}${report.profile ? ", simulated" : ""}` : "");

  const names = report.methods.map((method) => method.name);
  const first = Math.max(0, names.indexOf(report.profiled_method ?? "forward"));
  if (report.profile) report.methods[first].steps = report.profile.steps;
  const choice = /** @type {HTMLSelectElement} */ (part("method"));
  choice.append(...names.map((name) => element("option", name)));
  choice.selectedIndex = first;
  choice.onchange = () => showMethod(report, report.methods[choice.selectedIndex]);
  showMethod(report, report.methods[first]);
}

showReport(JSON.parse(part("report").textContent ?? ""));
