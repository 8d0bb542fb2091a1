// The part of a graph that is in sight, and the pointer, wheel and keys that move it.

const MOST_SCALE = 2.5;
/** A pointer that moves fewer pixels than this has clicked. */
const CLICK_SLACK = 4;
/** The pixels that the tools and the overview cover. */
const MARGIN = { top: 66, left: 84, other: 24 };

class View {
  /** A point of the graph is on the canvas at `point * scale + (x, y)`. */
  x = 0;
  y = 0;
  scale = 1;
  graph = null;
  layout = null;
  selected = null;
  /** The nodes that a search found, or null. */
  matches = null;
  /** A key of `MEASURES`, or anything else for the families of ops. */
  shading = "family";
  #isPaintDue = false;

  /** `onChange` is called when another graph or node has been chosen. */
  constructor(canvas, overview, onChange) {
    Object.assign(this, { canvas, overview, onChange });
    this.#followPointers();
    this.#followOverview();
    canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.repaint()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.repaint());
  }

  /** Shows all of a small graph, and the start of a large one. */
  show(graph) {
    graph.layout ??= layOut(graph.nodes);
    Object.assign(this, { graph, layout: graph.layout, selected: null });
    this.fit();
    if (this.scale < 0.55) {
      const first = graph.layout.rows.slice(0, 10).flat().sort((a, b) => a.x - b.x);
      this.scale = 0.85;
      this.centreOn(first[first.length >> 1]?.x ?? 0, 0);
      this.y = MARGIN.top + NODE.height / 2;
    }
    this.onChange();
  }

  select(node) {
    this.selected = node;
    this.repaint();
    this.onChange();
  }

  /** Selects a node of any graph, and brings it into sight. */
  reveal(node) {
    if (node.graph !== this.graph) this.show(node.graph);
    this.scale = Math.max(this.scale, 0.9);
    this.select(node);
    this.centreOn(node.x, node.y);
  }

  /** The middle is that of the part which the details leave free. */
  centreOn(x, y) {
    const { clientWidth, clientHeight } = this.canvas;
    const covered = this.selected && clientWidth > 640 ? byId("details").offsetWidth : 0;
    this.x = (MARGIN.left + clientWidth - covered - MARGIN.other) / 2 - x * this.scale;
    this.y = (MARGIN.top + clientHeight - MARGIN.other) / 2 - y * this.scale;
    this.repaint();
  }

  fit() {
    const { left, right, top, bottom } = this.layout.bounds;
    this.scale = this.#fittingScale();
    this.centreOn((left + right) / 2, (top + bottom) / 2);
  }

  #fittingScale() {
    const { left, right, top, bottom } = this.layout.bounds;
    const width = Math.max(this.canvas.clientWidth - MARGIN.left - MARGIN.other, 1);
    const height = Math.max(this.canvas.clientHeight - MARGIN.top - MARGIN.other, 1);
    return Math.min(width / (right - left), height / (bottom - top), 1);
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
    this.repaint();
  }

  /** The point of the canvas at `x` and `y` stays where it is. */
  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.#fittingScale() / 2), MOST_SCALE);
    const shrink = 1 - scale / this.scale;
    this.scale = scale;
    this.pan((x - this.x) * shrink, (y - this.y) * shrink);
  }

  repaint() {
    if (this.#isPaintDue || !this.layout) return;
    this.#isPaintDue = true;
    requestAnimationFrame(() => {
      this.#isPaintDue = false;
      const { left, right, top, bottom } = this.layout.bounds;
      const [width, height] = [right - left, bottom - top].map((size) => size * this.scale);
      this.overview.hidden = width <= this.canvas.clientWidth && height <= this.canvas.clientHeight;
      paintGraph(this.canvas, this);
      if (!this.overview.hidden) paintOverview(this.overview, this.canvas, this);
    });
  }

  #nodeAt({ offsetX, offsetY }) {
    const [x, y] = [(offsetX - this.x) / this.scale, (offsetY - this.y) / this.scale];
    const isHit = (node) =>
      Math.abs(node.x - x) <= NODE.width / 2 && Math.abs(node.y - y) <= NODE.height / 2;
    return this.layout?.rows[Math.round(y / ROW_HEIGHT)]?.find(isHit) ?? null;
  }

  /** One pointer drags or clicks; two pinch. */
  #followPointers() {
    const { canvas } = this;
    const pointers = new Map();
    let travelled = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      travelled = pointers.size > 1 ? Infinity : 0;
    };
    canvas.onpointermove = (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) {
        const node = this.#nodeAt(event);
        canvas.style.cursor = node ? "pointer" : "grab";
        canvas.title = node?.name ?? "";
        return;
      }
      const now = [event.offsetX, event.offsetY];
      const other = [...pointers.values()].find((pointer) => pointer !== last);
      const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
      pointers.set(event.pointerId, now);
      travelled += distance(now, last);
      if (other) this.zoom(distance(now, other) / Math.max(distance(last, other), 1), ...other);
      else this.pan(now[0] - last[0], now[1] - last[1]);
    };
    canvas.onpointerup = (event) => {
      if (pointers.delete(event.pointerId) && travelled < CLICK_SLACK) {
        this.select(this.#nodeAt(event));
      }
    };
    canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  }

  #followOverview() {
    const { overview } = this;
    const jump = ({ offsetX, offsetY }) => {
      const { x, y } = overviewMap(overview, this.layout.bounds);
      this.centreOn((offsetX - x.shift) / x.factor, (offsetY - y.shift) / y.factor);
    };
    overview.onpointerdown = (event) => {
      overview.setPointerCapture(event.pointerId);
      jump(event);
    };
    overview.onpointermove = (event) => event.buttons && jump(event);
  }

  /** The wheel scrolls, as models are tall. With Ctrl, which a touchpad's pinch sends, it zooms. */
  #onWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : ROW_HEIGHT / 2;
    const [right, down] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey) {
      const step = Math.max(-30, Math.min(30, down));
      this.zoom(Math.exp(-step / 100), event.offsetX, event.offsetY);
    } else {
      this.pan(-right, -down);
    }
  }

  #onKey(event) {
    const node = this.selected;
    const row = this.layout?.rows[node?.row] ?? [];
    const goTo = (next) => {
      const target = node ? next : this.graph.nodes[0];
      if (target) this.reveal(target);
    };
    const action = {
      "+": () => this.zoom(1.3),
      "=": () => this.zoom(1.3),
      "-": () => this.zoom(1 / 1.3),
      0: () => this.fit(),
      ArrowUp: () => goTo(node?.feeders[0]),
      ArrowDown: () => goTo(node?.users[0]),
      ArrowLeft: () => goTo(row[row.indexOf(node) - 1]),
      ArrowRight: () => goTo(row[row.indexOf(node) + 1]),
    }[event.key];
    if (action && this.layout && !(event.ctrlKey || event.metaKey || event.altKey)) {
      event.preventDefault();
      action();
    }
  }
}
