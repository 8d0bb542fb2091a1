// The report's data, and how its numbers and types are spelled.
//
// Everything from the model reaches the page through `make`, as text and never as markup.

const report = JSON.parse(document.getElementById("data").textContent);

// From here on, nodes, graphs, weights and types refer to each other directly.
for (const graph of report.graphs) {
  for (const node of graph.nodes) {
    node.graph = graph;
    node.users = [];
    node.outputs = node.outputs.map((type) => report.types[type]);
    node.graphs = (node.graphs ?? []).map((index) => report.graphs[index]);
    node.inputs = node.inputs.map((input) => {
      const [source, weight] = [graph.nodes[input.node], report.weights[input.weight]];
      return { source, weight, type: source?.outputs[input.output] ?? report.types[weight?.type] };
    });
    node.feeders = [...new Set(node.inputs.flatMap((input) => input.source ?? []))];
    node.feeders.forEach((feeder) => feeder.users.push(node));
  }
}
for (const weight of report.weights) {
  weight.type = report.types[weight.type];
  weight.user &&= report.graphs[weight.user[0]].nodes[weight.user[1]];
}

const allNodes = report.graphs.flatMap((graph) => graph.nodes);

/** Most models have one scope around all their nodes, which need not be repeated. */
const modelScope = (() => {
  const scope = `${allNodes[allNodes.length >> 1]?.name.split("/")[0]}/`;
  const inside = allNodes.filter((node) => node.name.startsWith(scope));
  return inside.length > allNodes.length / 2 ? scope : "";
})();

const inModel = (name) => (name.startsWith(modelScope) ? name.slice(modelScope.length) : name);

const byId = (id) => document.getElementById(id);

/** An element from `tag.class.class`, its properties, and its children. Absent ones are skipped. */
function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const greatest = (items, measure) => items.reduce((most, it) => Math.max(most, measure(it)), 0);

/** The items that measure more than zero, the greatest first. */
function ranked(items, measure) {
  return items.filter((item) => measure(item) > 0).sort((a, b) => measure(b) - measure(a));
}

function scaled(number, units) {
  let power = 0;
  while (number >= 999.5 * 1000 ** power && power < units.length - 1) power += 1;
  const value = number / 1000 ** power;
  return `${power === 0 || value >= 99.95 ? Math.round(value) : value.toFixed(1)}${units[power]}`;
}

const spell = {
  count: (number) => number.toLocaleString("en-US"),
  amount: (number) => scaled(number, ["", " k", " M", " G", " T"]),
  bytes: (number) => scaled(number, [" B", " kB", " MB", " GB", " TB"]),
  seconds: (number) => scaled(number * 1e6, [" µs", " ms", " s"]),
  percent: (share) => `${(share * 100).toFixed(share < 0.1 ? 2 : 1)}%`,

  real(number) {
    if (Number.isInteger(number)) return String(number);
    return Math.abs(number) < 1e-3 ? number.toExponential(2) : `${Number(number.toPrecision(3))}`;
  },

  type({ dtype, shape }) {
    if (!shape) return `${dtype} of any rank`;
    const sizes = shape.map((size) => (size < 0 ? "?" : size)).join("×");
    return sizes ? `${dtype} [${sizes}]` : `${dtype} scalar`;
  },

  quantization({ quantization }) {
    if (!quantization) return null;
    const { axis, channels, scales, zeroPoint, range } = quantization;
    const [least, most] = scales.map(spell.real);
    if (axis !== null) return `${channels} scales on axis ${axis}: ${least} to ${most}`;
    const [low, high] = range.map((stored) => spell.real((stored - zeroPoint) * scales[0]));
    return `scale ${least}, zero point ${zeroPoint}: ${low} to ${high}`;
  },

  /** The end of a name, after the number of its layer. Semicolons join those of fused nodes. */
  shortName(name) {
    const parts = inModel(name.split(";")[0]).split("/");
    const layer = parts.slice(0, -3).find((part) => /\d/.test(part));
    return (layer ? [layer, "…", ...parts.slice(-2)] : parts.slice(-3)).join("/");
  },

  node: (node) => spell.shortName(node.name) || node.kind,
};
