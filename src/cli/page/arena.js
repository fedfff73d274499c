// The working memory in use, step by step.

class ArenaView {
  /**
   * @param {Method} method
   * @param {(step: number) => void} select
   */
  constructor({ steps, arena_bytes }, select) {
    const peak = steps.reduce((most, step) => Math.max(most, step.live_bytes), 0);
    part("arena-caption").textContent =
      `Arena over time: at most ${formatBytes(peak)} in use, of ${formatBytes(arena_bytes)}`;
    const height = 100;
    const outline = steps.map((step, i) => `V${height * (1 - step.live_bytes / (peak || 1))}H${i + 1}`);
    this.marker = shape("line", { y2: height, visibility: "hidden" });
    const chart = part("arena");
    chart.setAttribute("viewBox", `0 0 ${steps.length || 1} ${height}`);
    chart.replaceChildren(shape("path", { d: `M0 ${height}${outline.join("")}V${height}Z` }), this.marker);
    chart.onclick = (event) => {
      const { left, width } = chart.getBoundingClientRect();
      select(Math.floor((steps.length * (event.clientX - left)) / width));
    };
  }

  /** @param {number} step */
  reveal(step) {
    for (const end of ["x1", "x2"]) this.marker.setAttribute(end, String(step + 0.5));
    this.marker.removeAttribute("visibility");
  }
}
