// Paints a graph that has been laid out. Only what is in sight is painted.

/** The first pattern that matches an op's name gives its family, which is a colour in the CSS. */
const FAMILIES = [
  ["quantizing", /quant|densify|cast$|convert$/],
  ["layer", /conv|fullyconnected|matmul|einsum|dot|lstm|rnn|svdf|embedding/],
  ["control", /^(if|while|case|call)|call$|variable|varhandle|composite/],
  ["pooling", /pool|reduce|mean|^(sum|max|min|prod|all|any)$|^arg|topk|sort|norm|cumsum/],
  ["activation", /relu|softmax|logistic|sigmoid|tanh|elu|swish|softplus|clamp/],
  ["movement", /shape|transpose|slice|concat|pack|split|pad|gather|scatter|squeeze|expand/],
  ["movement", /tile|broadcast|reverse|resize|space|fill|range|iota|list|dimension|onehot/],
];

const families = new Map();

function familyOf(kind) {
  if (!families.has(kind)) {
    const plain = kind.toLowerCase().replace(/^.*\.|_/g, "");
    families.set(kind, FAMILIES.find(([, pattern]) => pattern.test(plain))?.[0] ?? "elementwise");
  }
  return families.get(kind);
}

/** What the nodes can be shaded by. Each name is also a colour in the CSS. */
const MEASURES = {
  arithmetic: { label: "multiply-adds", of: (node) => node.multiplyAdds, spell: spell.amount },
  bytes: { label: "weights", of: (node) => node.bytes, spell: spell.bytes },
  error: { label: "added error", of: (node) => node.error?.added ?? 0, spell: spell.percent },
};
for (const measure of Object.values(MEASURES)) measure.most = greatest(allNodes, measure.of);

const blockedKinds = new Set(report.obstacles?.map((obstacle) => obstacle.kind));

/** Below this scale, text is too small to read. */
const LEGIBLE = 0.42;

const rootStyle = getComputedStyle(document.documentElement);
const typeface = getComputedStyle(document.body).fontFamily;

/** Looks up each colour of the CSS once. The theme may change between two paintings. */
function palette() {
  const known = {};
  return (name) => (known[name] ??= rootStyle.getPropertyValue(`--${name}`));
}

/** Clears a canvas, and gives a context that counts in CSS pixels. */
function freshContext(canvas) {
  const ratio = window.devicePixelRatio;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return context;
}

/** The colour of a node, and from 0 to 1 how much of the chosen measure it has. */
function toneOf(node, shading) {
  if (node.isPort) return ["port", 0];
  const measure = MEASURES[shading];
  if (!measure) return [blockedKinds.has(node.kind) ? "bad" : familyOf(node.kind), 0];
  const share = measure.of(node) / measure.most;
  return share > 0 ? [shading, share] : ["line", 0];
}

function paintGraph(canvas, { layout, x, y, scale, selected, matches, shading }) {
  const [context, colour] = [freshContext(canvas), palette()];
  context.translate(x, y);
  context.scale(scale, scale);
  const [top, bottom] = [-y, canvas.clientHeight - y].map((it) => it / scale / ROW_HEIGHT);
  const [left, right] = [-x, canvas.clientWidth - x].map((it) => it / scale);
  const rows = [Math.max(0, Math.floor(top)), Math.max(0, Math.ceil(bottom))];

  const strokeEdges = (name, width, wanted) => {
    context.beginPath();
    for (const edge of layout.edges) traceEdge(context, edge, rows, wanted, scale >= LEGIBLE);
    context.strokeStyle = colour(name);
    context.lineWidth = Math.max(width, 0.6 / scale);
    context.stroke();
  };
  strokeEdges("edge", 1.2, () => true);
  if (selected) strokeEdges("accent", 2, (from, to) => from === selected || to === selected);

  for (const node of layout.rows.slice(rows[0], rows[1] + 1).flat()) {
    if (node.x < left - NODE.width || node.x > right + NODE.width) continue;
    const isFaded = matches && !matches.has(node) && node !== selected;
    context.globalAlpha = isFaded ? 0.45 : 1;
    paintNode(context, node, { colour, scale, shading, isSelected: node === selected });
  }
}

/** Adds the lane of one node to the path, with the exits to those of its users that are wanted. */
function traceEdge(context, { node, lane, exits }, [firstRow, lastRow], wanted, hasArrows) {
  if (node.row > lastRow) return;
  const half = NODE.height / 2;
  const curve = (from, x, y) => {
    const [start, middle] = [from.y + half, (from.y + half + y) / 2];
    context.moveTo(from.x, start);
    context.bezierCurveTo(from.x, middle, x, middle, x, y);
  };
  let steps = 0;
  for (const { user, step } of exits) {
    if (user.row < firstRow || !wanted(node, user)) continue;
    steps = Math.max(steps, step);
    // Edges from either side arrive beside each other.
    const reach = NODE.width / 4;
    const lean = user.feeders.length > 1 ? (lane[step].x - user.x) / 4 : 0;
    const [x, y] = [user.x + Math.max(-reach, Math.min(reach, lean)), user.y - half];
    curve(lane[step], x, y - 6);
    context.lineTo(x, y);
    if (hasArrows) {
      context.moveTo(x - 3.5, y - 5);
      context.lineTo(x, y - 0.5);
      context.lineTo(x + 3.5, y - 5);
    }
  }
  const end = Math.min(steps, lastRow - node.row + 1);
  for (let step = Math.max(1, firstRow - node.row); step <= end; step += 1) {
    curve(lane[step - 1], lane[step].x, lane[step].y - half);
    context.lineTo(lane[step].x, lane[step].y + half);
  }
}

function paintNode(context, node, { colour, scale, shading, isSelected }) {
  const { width, height } = NODE;
  const [left, top] = [node.x - width / 2, node.y - height / 2];
  const [tone, share] = toneOf(node, shading);
  const fill = (name, opacity = 1) => {
    const before = context.globalAlpha;
    context.globalAlpha *= opacity;
    context.fillStyle = colour(name);
    context.fill();
    context.globalAlpha = before;
  };
  context.beginPath();
  context.roundRect(left, top, width, height, node.isPort ? height / 2 : 7);
  if (scale < LEGIBLE) {
    fill(isSelected ? "ink" : tone, share > 0 ? 0.2 + 0.8 * share : 0.85);
    return;
  }
  fill(node.isPort ? "port" : "surface");
  fill(tone, MEASURES[shading] ? 0.55 * share : 0.09);
  context.strokeStyle = colour(isSelected ? "accent" : tone);
  context.lineWidth = isSelected ? 3 : 1.1;
  context.stroke();

  const type = node.outputs[0] ?? (node.isPort ? node.inputs[0]?.type : null);
  const measure = MEASURES[shading];
  const amount = share > 0 && `${measure.spell(measure.of(node))} ${measure.label}`;
  const write = (text, font, name, y) => {
    Object.assign(context, { font: `${font} ${typeface}`, textAlign: "center" });
    context.fillStyle = colour(node.isPort ? "surface" : name);
    context.fillText(shortened(context, text, width - 14), node.x, y);
  };
  write(node.isPort ? node.name : node.kind, "600 12px", "ink", node.y + (type ? -3 : 4));
  if (type) write(amount || spell.type(type), "11px", amount ? "ink" : "muted", node.y + 12);
}

function shortened(context, text, width) {
  if (text.length < 64 && context.measureText(text).width <= width) return text;
  let kept = text.slice(0, 64);
  while (kept && context.measureText(`${kept}…`).width > width) kept = kept.slice(0, -1);
  return `${kept}…`;
}

/** How the whole graph is squeezed into the overview: `overview = graph * factor + shift`. */
function overviewMap(canvas, { left, right, top, bottom }) {
  const axis = (low, high, size) => {
    const factor = Math.min((size - 12) / (high - low), 0.15);
    return { factor, shift: size / 2 - ((low + high) / 2) * factor };
  };
  return { x: axis(left, right, canvas.clientWidth), y: axis(top, bottom, canvas.clientHeight) };
}

function paintOverview(canvas, stage, { layout, x, y, scale, matches, shading }) {
  const [context, colour] = [freshContext(canvas), palette()];
  const map = overviewMap(canvas, layout.bounds);
  const box = (left, top, width, height) => [
    left * map.x.factor + map.x.shift,
    top * map.y.factor + map.y.shift,
    Math.max(width * map.x.factor, 1.5),
    Math.max(height * map.y.factor, 1),
  ];
  for (const node of layout.rows.flat()) {
    const [tone, share] = toneOf(node, shading);
    context.fillStyle = colour(tone);
    context.globalAlpha = share > 0 ? 0.15 + 0.85 * share : 0.85;
    if (matches) context.globalAlpha = matches.has(node) ? 1 : 0.15;
    const corner = [node.x - NODE.width / 2, node.y - NODE.height / 2];
    context.fillRect(...box(...corner, NODE.width, NODE.height));
  }
  const sight = box(...[-x, -y, stage.clientWidth, stage.clientHeight].map((it) => it / scale));
  context.fillStyle = context.strokeStyle = colour("accent");
  context.globalAlpha = 0.12;
  context.fillRect(...sight);
  context.globalAlpha = 0.8;
  context.strokeRect(...sight);
}
