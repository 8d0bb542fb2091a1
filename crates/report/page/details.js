// The card that tells all about the selected node.

/** A tensor may feed thousands of nodes. */
const MOST_LINKS = 40;

function detailsOf(node, view) {
  const link = (text, onclick) => make("button.link.clip", { title: text, onclick }, text);
  const nodeLink = (arrow, other) =>
    link(`${arrow} ${spell.node(other)}`, () => view.reveal(other));
  const part = (title, items) => items?.length > 0 && [make("h3", {}, title), items];
  const pairs = (entries) => {
    const pair = ([key, value]) => [make("dt.wrap", {}, key), make("dd.wrap", {}, value)];
    return entries?.length > 0 ? [make("dl.pairs", {}, entries.map(pair))] : [];
  };
  const tensor = (type, ...remarks) =>
    make(
      "div.tensor",
      {},
      make("span.wrap", {}, type ? spell.type(type) : "left out"),
      type?.quantization && make("span.muted", {}, spell.quantization(type)),
      remarks,
    );
  const constant = ({ values, bytes }) => {
    const text = values?.join(", ");
    return make("span.muted", {}, text ? `constant: ${text}` : `constant, ${spell.bytes(bytes)}`);
  };
  const input = ({ type, source, weight }) =>
    tensor(type, source && nodeLink("↑", source), weight && constant(weight));
  const users = node.users.slice(0, MOST_LINKS).map((user) => nodeLink("↓", user));
  const figures = [
    node.multiplyAdds > 0 && ["multiply-adds", spell.count(node.multiplyAdds)],
    node.bytes > 0 && ["weights", spell.bytes(node.bytes)],
    node.error && ["error", spell.percent(node.error.total)],
    node.error && ["added here", spell.percent(node.error.added)],
  ];
  const obstacle = report.obstacles?.find(({ kind }) => kind === node.kind && !node.isPort);
  const breakable = (name) => name.split(/(?<=[/;])/).map((piece) => [piece, make("wbr")]);
  const graphLink = (graph) => make("div.tensor", {}, link(graph.name, () => view.show(graph)));
  const otherSources = node.sources?.filter((source) => source !== node.name).map(inModel);

  return make(
    "div",
    {},
    make("button.close.muted", { ariaLabel: "Close", onclick: () => view.select(null) }, "×"),
    make("h2.wrap", {}, node.kind),
    make("p.muted.wrap", {}, breakable(node.name)),
    obstacle && make("p.bad.wrap", {}, obstacle.explanation.join("\n")),
    part("Cost", pairs(figures.filter(Boolean))),
    part("Runs", node.graphs.map(graphLink)),
    part("Inputs", node.inputs.map(input)),
    part("Outputs", node.outputs.map((type) => tensor(type))),
    users,
    part("Also made from", otherSources?.map((it) => make("p.wrap.source", {}, breakable(it)))),
    part("Attributes", pairs(node.attributes)),
  );
}
