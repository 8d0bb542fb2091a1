// Places the nodes of a graph in rows, so that every edge points down.
//
// An edge that skips rows runs in a lane, which has a place of its own in each of them. All edges
// from one node share a lane, so a mask that feeds every layer is one line.

const NODE = { width: 164, height: 42 };
const ROW_HEIGHT = 70;
const GAP = 20;
/** Past this many places in lanes, the longest edges are drawn straight across the others. */
const MOST_LANE_PLACES = 200_000;
/** How much harder a node holds its course than a lane does. */
const NODE_WEIGHT = 10_000;

/** Gives each node `x` and `y`, its centre. Returns the rows of nodes, the edges and the bounds. */
function layOut(nodes) {
  assignRows(nodes);
  findForks(nodes);
  const rows = Array.from({ length: greatest(nodes, (node) => node.row) + 1 }, () => []);
  const { places, edges } = connect(nodes, rows);
  for (const side of ["above", "below", "above", "below", "above"]) sweep(rows, side, reorder);
  for (const side of ["above", "below", "above"]) sweep(rows, side, align);

  for (const [node, { x, y }] of places) Object.assign(node, { x, y });
  const all = rows.flat();
  const anchor = all[0]?.x ?? 0;
  const left = anchor - greatest(all, (place) => anchor - place.x + place.width / 2);
  const right = anchor + greatest(all, (place) => place.x + place.width / 2 - anchor);
  return {
    rows: rows.map((row) => row.flatMap((place) => place.node ?? [])),
    edges,
    bounds: { left, right, top: -NODE.height / 2, bottom: (rows.length - 0.7) * ROW_HEIGHT },
  };
}

/** Each node goes below those that feed it. Inputs and constants then sink to their users. */
function assignRows(nodes) {
  for (const node of nodes) {
    node.row = greatest(node.feeders, (feeder) => feeder.row + 1);
    node.isFromInput = node.isPort || node.feeders.some((feeder) => feeder.isFromInput);
  }
  for (const node of [...nodes].reverse()) {
    if (node.users.length > 0 && (node.isPort || !node.isFromInput)) {
      node.row = node.users.reduce((row, user) => Math.min(row, user.row - 1), Infinity);
    }
  }
}

/** Where branches join, `fork` is the node at which they parted: the nearest on all paths. */
function findForks(nodes) {
  const meet = (a, b) => {
    while (a && b && a !== b) [a, b] = a.row > b.row ? [a.gate, b] : [a, b.gate];
    return a && b;
  };
  for (const node of nodes) {
    const feeders = node.feeders.filter((feeder) => feeder.isFromInput);
    node.gate = feeders.reduce(meet, feeders[0]);
    node.fork = feeders.length > 1 ? node.gate : undefined;
  }
}

/** Fills `rows` with places for the nodes and the lanes, each linked to its neighbours. */
function connect(nodes, rows) {
  const addPlace = (row, node) => {
    const [width, weight] = node ? [NODE.width, NODE_WEIGHT] : [0, 1];
    const place = { node, width, weight, x: 0, y: row * ROW_HEIGHT, above: [], below: [] };
    rows[row].push(place);
    return place;
  };
  const link = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  const places = new Map(nodes.map((node) => [node, addPlace(node.row, node)]));
  const laneLength = (node) => greatest(node.users, (user) => user.row - node.row - 1);
  const shortestFirst = nodes.map((node) => [node, laneLength(node)]).sort((a, b) => a[1] - b[1]);
  for (const [node, place] of places) place.fork = places.get(node.fork);
  const edges = [];
  let budget = MOST_LANE_PLACES;
  for (const [node, length] of shortestFirst) {
    const lane = [places.get(node)];
    budget -= length;
    while (budget >= 0 && lane.length <= length) {
      lane.push(addPlace(node.row + lane.length, null));
      link(lane.at(-2), lane.at(-1));
    }
    const exits = node.users.map((user) => {
      const step = Math.min(user.row - node.row, lane.length) - 1;
      link(lane[step], places.get(user));
      return { user, step };
    });
    if (exits.length > 0) edges.push({ node, lane, exits });
  }
  return { places, edges };
}

/** Visits the rows so that those on `side` of each have been visited before. */
function sweep(rows, side, visit) {
  for (const row of side === "above" ? rows : [...rows].reverse()) visit(row, side);
}

/** Sorts a row by where its neighbours are, which untangles the edges between them. */
function reorder(row, side) {
  for (const place of row) {
    const others = place[side];
    place.wish = others.length > 0 ? sum(others, (other) => other.x) / others.length : place.x;
  }
  row.sort((a, b) => a.wish - b.wish);
  row.forEach((place, index) => (place.x = index - (row.length - 1) / 2));
}

/**
 * Moves a row's places as near to their neighbours as their order and widths allow. Places that
 * would overlap join in a group, which settles at the weighted mean of their wishes.
 */
function align(row, side) {
  const groups = [];
  let offset = 0;
  row.forEach((place, index) => {
    if (index > 0) offset += (row[index - 1].width + place.width) / 2 + GAP;
    place.offset = offset;
    // Joining right below the fork keeps a model of many blocks from drifting sideways.
    const others = side === "above" && place.fork ? [place.fork] : place[side];
    const pull = sum(others, (other) => other.weight);
    const wish = pull > 0 ? sum(others, (other) => other.x * other.weight) / pull : place.x;
    const weight = pull > 0 ? Math.min(pull, place.weight) : 1e-3;
    const group = { first: index, weight, start: wish - offset };
    while (groups.at(-1)?.start >= group.start) {
      const last = groups.pop();
      const total = last.weight + group.weight;
      group.start = (last.start * last.weight + group.start * group.weight) / total;
      Object.assign(group, { first: last.first, weight: total });
    }
    groups.push(group);
  });
  groups.forEach(({ first, start }, index) => {
    for (const place of row.slice(first, groups[index + 1]?.first)) place.x = start + place.offset;
  });
}
