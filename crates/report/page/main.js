// Puts the page together, and searches.

const MOST_MATCHES = 50;

const [searchBox, matchList, details, graphChoice] =
  ["search", "matches", "details", "graphs"].map(byId);

const view = new View(byId("graph"), byId("overview"), () => {
  graphChoice.selectedIndex = report.graphs.indexOf(view.graph);
  details.hidden = !view.selected;
  details.replaceChildren(view.selected ? detailsOf(view.selected, view) : "");
});

/** A text that is exactly an op's name finds those ops; any other is looked for in all names. */
function search(text) {
  const wanted = text.trim().toLowerCase();
  const isKind = report.ops.some((op) => op.kind === text);
  const namesOf = (node) => [node.kind, node.name, ...(node.sources ?? [])].join("\n");
  const isMatch = (node) =>
    isKind ? node.kind === text : namesOf(node).toLowerCase().includes(wanted);
  const found = wanted ? allNodes.filter(isMatch) : [];
  const entry = (node) =>
    make(
      "button",
      { title: node.name, onclick: () => choose(node) },
      make("b.clip", {}, node.kind),
      make("span.clip.muted", {}, spell.shortName(node.name)),
    );
  const count = `${spell.count(found.length)} ${found.length === 1 ? "node" : "nodes"}`;
  const hint = found.length > 1 ? "; Enter goes to the next" : "";
  matchList.replaceChildren(
    make("p.muted", {}, count + hint),
    ...found.slice(0, MOST_MATCHES).map(entry),
  );
  matchList.hidden = !wanted;
  searchBox.value = text;
  view.matches = wanted ? new Set(found) : null;
  view.repaint();
}

function choose(node) {
  matchList.hidden = true;
  view.reveal(node);
}

/** Goes to the match after the selected one, or with a step of -1 to the one before. */
function stepThroughMatches(step) {
  const found = [...(view.matches ?? [])];
  const current = found.indexOf(view.selected);
  const next = current < 0 ? Math.min(step, 0) : (current + step) % found.length;
  if (found.length > 0) choose(found.at(next));
}

function setUpTools() {
  searchBox.oninput = searchBox.onclick = () => search(searchBox.value);
  searchBox.onkeydown = ({ key, shiftKey }) => {
    if (key === "Enter") stepThroughMatches(shiftKey ? -1 : 1);
  };
  view.canvas.addEventListener("pointerdown", () => (matchList.hidden = true));
  document.onkeydown = (event) => {
    if (event.key === "/" && event.target !== searchBox) {
      event.preventDefault();
      searchBox.focus();
    } else if (event.key === "Escape") {
      search("");
      view.select(null);
    }
  };

  report.graphs.forEach((graph) => graphChoice.add(new Option(graph.name)));
  graphChoice.hidden = report.graphs.length < 2;
  graphChoice.onchange = () => view.show(report.graphs[graphChoice.selectedIndex]);

  const shading = byId("shading");
  shading.add(new Option("Colour by kind of op", "family"));
  for (const [name, { label, most }] of Object.entries(MEASURES)) {
    if (most > 0) shading.add(new Option(`Colour by ${label}`, name));
  }
  shading.onchange = () => {
    view.shading = shading.value;
    view.repaint();
  };

  byId("zoom-in").onclick = () => view.zoom(1.3);
  byId("zoom-out").onclick = () => view.zoom(1 / 1.3);
  byId("zoom-fit").onclick = () => view.fit();
}

document.title = `${report.title} · tfmill`;
byId("title").textContent = report.title;
byId("subtitle").textContent = report.subtitle;
byId("figures").append(...figures());
byId("sections").append(
  ...sections({
    reveal: choose,
    search(text) {
      search(text);
      stepThroughMatches(1);
      searchBox.focus();
    },
  }),
);
setUpTools();
if (report.graphs.length > 0) view.show(report.graphs[0]);
else byId("stage").hidden = true;
