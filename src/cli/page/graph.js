// The graph of a method's steps. Only what is in view is in the document.

const NODE = { width: 210, height: 42, across: 230, down: 64, margin: 70 };

class GraphView {
  /**
   * @param {Step[]} steps
   * @param {(step: number) => void} select
   */
  constructor(steps, select) {
    this.steps = steps;
    this.select = select;
    this.selected = -1;
    /** @type {Set<number> | undefined} */
    this.matches = undefined;
    this.points = layOut(steps).map(({ row, column }) => ({
      x: NODE.margin + column * NODE.across,
      y: NODE.down / 4 + row * NODE.down,
    }));
    this.slowest = steps.reduce((most, { ms = 0 }) => Math.max(most, ms), 0);

    this.sheet = element("div");
    const extent = (/** @type {"x" | "y"} */ axis) =>
      this.points.reduce((most, point) => Math.max(most, point[axis]), 0);
    this.sheet.style.width = `${extent("x") + NODE.width + NODE.margin}px`;
    this.sheet.style.height = `${extent("y") + NODE.down}px`;
    this.view = part("graph");
    this.view.replaceChildren(this.sheet);
    this.view.onscroll = window.onresize = () => this.draw();
    this.draw();
  }

  /** @param {number} step */
  reveal(step) {
    this.selected = step;
    const { x, y } = this.points[step];
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.view;
    if (y < scrollTop || y + NODE.height > scrollTop + clientHeight) {
      this.view.scrollTop = y - clientHeight / 2;
    }
    if (x < scrollLeft || x + NODE.width > scrollLeft + clientWidth) {
      this.view.scrollLeft = x - (clientWidth - NODE.width) / 2;
    }
    this.draw();
  }

  draw() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.view;
    const [top, bottom] = [scrollTop - 2 * NODE.down, scrollTop + clientHeight + NODE.down];
    const edges = shape("svg");
    /** @type {HTMLElement[]} */
    const nodes = [];
    this.points.forEach(({ x, y }, i) => {
      const isInView = (/** @type {{ x: number, y: number }} */ point) =>
        point.y > top && point.y < bottom &&
        point.x > scrollLeft - NODE.across && point.x < scrollLeft + clientWidth;
      if (isInView({ x, y })) nodes.push(this.node(i));
      for (const earlier of this.steps[i].after) {
        const isSelected = i === this.selected || earlier === this.selected;
        if (isSelected || isInView({ x, y }) || isInView(this.points[earlier])) {
          edges.append(shape("path", { d: this.edge(earlier, i), class: isSelected ? "selected" : "" }));
        }
      }
    });
    this.sheet.replaceChildren(edges, ...nodes);
  }

  /**
   * One that skips rows goes down beside the nodes, and not behind them.
   * @param {number} from
   * @param {number} to
   */
  edge(from, to) {
    const [a, b] = [this.points[from], this.points[to]];
    const [x0, y0, x1, y1] = [a.x + NODE.width / 2, a.y + NODE.height, b.x + NODE.width / 2, b.y];
    const bend = (NODE.down - NODE.height) / 2;
    if (b.y - a.y <= NODE.down) return `M${x0} ${y0}C${x0} ${y0 + bend} ${x1} ${y1 - bend} ${x1} ${y1}`;
    const lane = a.x - 5 - (a.x > NODE.margin ? 4 : 14) * (from % 4);
    return `M${a.x} ${y0 - NODE.height / 2}H${lane}V${y1 - bend}H${x1 - bend}L${x1} ${y1}`;
  }

  /** @param {number} index */
  node(index) {
    const step = this.steps[index];
    const { x, y } = this.points[index];
    const node = element("div", element("b", step.kernel), element("small", step.source || step.line));
    node.className = "node";
    node.classList.toggle("selected", index === this.selected);
    node.classList.toggle("unmatched", this.matches?.has(index) === false);
    node.dataset.backend = step.backend;
    node.title = `${step.kernel}\n${originOf(step)}\n${step.result}`;
    node.style.cssText = `left:${x}px;top:${y}px;width:${NODE.width}px;height:${NODE.height}px`;
    if (step.ms) node.style.setProperty("--share", `${(100 * step.ms) / this.slowest}%`);
    node.onclick = () => this.select(index);
    return node;
  }
}
