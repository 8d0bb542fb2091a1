// The figures in the header, and the column of breakdowns beside the graph.

/** A list shows this many rows until it is opened. */
const FIRST_ROWS = 5;
const MOST_ROWS = 200;

const totals = {
  operators: sum(report.ops, (op) => op.count),
  multiplyAdds: sum(report.ops, (op) => op.multiplyAdds),
  bytes: sum(report.weights, (weight) => weight.bytes),
  seconds: sum(report.steps, (step) => step.seconds),
};

function figures() {
  const figure = (label, value) => make("div", {}, make("dt", {}, label), make("dd", {}, value));
  return [
    figure("on disk", spell.bytes(report.fileBytes)),
    figure("of weights", spell.bytes(totals.bytes)),
    report.activationBytes && figure("of activations", spell.bytes(report.activationBytes)),
    figure("multiply-adds", spell.amount(totals.multiplyAdds)),
    figure("operators", spell.count(totals.operators)),
    report.steps.length > 0 && figure("to convert", spell.seconds(totals.seconds)),
  ].filter(Boolean);
}

/** `actions` has `reveal(node)` and `search(text)`. */
function sections(actions) {
  const all = [
    obstacleSection,
    errorSection,
    arithmeticSection,
    byteSection,
    signatureSection,
    operatorSection,
    passSection,
    noteSection,
  ];
  const footer = make("footer", {}, `Made by tfmill ${report.version}`);
  return [...all.map((build) => build(actions)).filter(Boolean), footer];
}

function section(title, colour, ...children) {
  return make("section", { style: `--colour: var(--${colour})` }, make("h2", {}, title), children);
}

const heading = (text) => make("h3", {}, text);

function bar(share) {
  return make("span", {}, make("div.bar", { style: `width: ${100 * share}%` }));
}

/** The first rows, and a button for the rest. */
function foldedList(items, makeRow, first = FIRST_ROWS) {
  if (items.length === first + 1) return make("div", {}, items.map(makeRow));
  const rest = items.slice(first, MOST_ROWS);
  const onclick = ({ target }) => target.replaceWith(...rest.map(makeRow));
  const more = rest.length > 0 && make("button.link.more", { onclick }, `${rest.length} more`);
  return make("div", {}, items.slice(0, first).map(makeRow), more);
}

/** Bars for the items that measure most. `describe` gives an item's label, title and click. */
function ranking(items, measure, spellAmount, describe, first) {
  const sorted = ranked(items, measure);
  const makeRow = (item) => {
    const { label, ...properties } = describe(item);
    return make(
      properties.onclick ? "button.row" : "div.row",
      properties,
      make("span.clip", {}, label),
      bar(measure(item) / measure(sorted[0])),
      make("span.number", {}, spellAmount(measure(item))),
    );
  };
  return foldedList(sorted, makeRow, first);
}

const describeOp = (actions) => (op) => ({
  label: op.kind,
  title: `${spell.count(op.count)} × ${op.kind}`,
  onclick: () => actions.search(op.kind),
});

const describeNode = (actions) => (node) => ({
  label: spell.node(node),
  title: `${node.kind}\n${node.name}`,
  onclick: () => actions.reveal(node),
});

/** A column for each item: `whole` is drawn faintly, and `part` on top of it in full colour. */
function columnChart(columns, caption, spellAmount) {
  const shape = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const most = greatest(columns, (column) => column.whole) || 1;
  const viewBox = `0 0 ${Math.max(columns.length, 16)} 1`;
  const chart = shape("svg", { class: "chart", viewBox, preserveAspectRatio: "none" });
  const width = columns.length > 150 ? 1 : 0.8;
  columns.forEach(({ whole, part, title, onclick }, x) => {
    const column = (amount, kind) =>
      shape("rect", { class: kind, x, width, y: 1 - amount / most, height: amount / most });
    const target = Object.assign(column(most, onclick ? "target leads" : "target"), { onclick });
    target.append(Object.assign(shape("title", {}), { textContent: title }));
    chart.append(column(whole, "faint"), column(part, "full"), target);
  });
  const labels = [caption, `up to ${spellAmount(most)}`].map((text) => make("span", {}, text));
  return [chart, make("div.axis", {}, labels)];
}

function obstacleSection(actions) {
  if (!report.obstacles) return null;
  if (report.obstacles.length === 0) {
    return section("Conversion", "good", make("p.good", {}, "Converts to LiteRT's builtins."));
  }
  const entry = ({ kind, explanation }) =>
    make(
      "div.obstacle",
      {},
      kind && make("button.link.wrap", { onclick: () => actions.search(kind) }, kind),
      make("p.muted.wrap", {}, explanation.join("\n")),
    );
  const verdict = make("p.bad", {}, "Does not convert to LiteRT's builtins.");
  return section("Conversion", "bad", verdict, foldedList(report.obstacles, entry, 12));
}

function errorSection(actions) {
  const layers = allNodes.filter((node) => node.error);
  if (layers.length === 0) return null;
  const column = (node) => ({
    whole: node.error.total,
    part: node.error.added,
    title: `${spell.node(node)}\n${spell.percent(node.error.total)}`,
    onclick: () => actions.reveal(node),
  });
  const caption = "relative rms against float; dark is what a layer adds";
  return section(
    "Error per layer",
    "error",
    columnChart(layers.map(column), caption, spell.percent),
    heading("Layers that add most"),
    ranking(layers, MEASURES.error.of, spell.percent, describeNode(actions), 3),
  );
}

function arithmeticSection(actions) {
  if (totals.multiplyAdds === 0) return null;
  const measure = MEASURES.arithmetic.of;
  return section(
    "Multiply-adds",
    "arithmetic",
    ranking(report.ops, measure, spell.amount, describeOp(actions), 3),
    heading("Costliest layers"),
    ranking(allNodes, measure, spell.amount, describeNode(actions), 3),
  );
}

function byteSection(actions) {
  if (totals.bytes === 0) return null;
  const measure = MEASURES.bytes.of;
  const describeWeight = ({ name, type, user }) => ({
    label: spell.type(type),
    title: name,
    onclick: user && (() => actions.reveal(user)),
  });
  return section(
    "Weights",
    "bytes",
    ranking(report.ops, measure, spell.bytes, describeOp(actions), 3),
    heading("Largest"),
    ranking(report.weights, measure, spell.bytes, describeWeight, 3),
  );
}

function signatureSection(actions) {
  const port = (node) => {
    const type = node.outputs[0] ?? node.inputs[0].type;
    const title = [node.name, type && spell.quantization(type)].filter(Boolean).join("\n");
    return make(
      "button.row.port",
      { title, onclick: () => actions.reveal(node) },
      make("span.muted", {}, node.kind),
      make("span.clip", {}, node.name),
      make("span.number.muted", {}, type && spell.type(type)),
    );
  };
  const signature = ({ name, nodes }) => [
    make("h3.name.wrap", {}, name),
    foldedList(nodes.filter((node) => node.isPort), port, 12),
  ];
  const entries = report.graphs.filter((graph) => graph.isEntry);
  return entries.length > 0 && section("Signatures", "port", entries.map(signature));
}

function operatorSection(actions) {
  const counts = ranking(report.ops, (op) => op.count, spell.count, describeOp(actions), 10);
  return totals.operators > 0 && section("Operators", "movement", counts);
}

function passSection() {
  if (report.steps.length === 0) return null;
  const longest = greatest(report.steps, (step) => step.seconds);
  const counted = report.steps.filter((step) => step.operators !== null);
  const changes = new Set(counted.filter((it, at) => it.operators !== counted[at - 1]?.operators));
  const column = (step) => ({
    whole: step.operators,
    part: changes.has(step) ? step.operators : 0,
    title: `${step.name}\n${spell.count(step.operators)} operators`,
  });
  const makeRow = (step) =>
    make(
      "div.row.step",
      { title: step.name },
      make("span.clip", {}, step.name),
      make(changes.has(step) ? "span.number" : "span.number.muted", {}, step.operators?.toString()),
      bar(step.seconds / longest),
      make("span.number", {}, spell.seconds(step.seconds)),
    );
  return section(
    "Passes",
    "time",
    columnChart(counted.map(column), "operators after each pass; dark if changed", spell.count),
    heading("In order, with operators left and time"),
    report.steps.map(makeRow),
  );
}

function noteSection() {
  const notes = report.notes.map((note) => make("p.muted.wrap", {}, note));
  return notes.length > 0 && section("Notes", "muted", notes);
}
