//! The cheapest way to part a graph's nodes in two, by Dinic's maximum flow.
//!
//! Each phase ranks the nodes by their distance from the source, and fills all the shortest paths
//! that have room. Once none reaches the sink, the nodes that the source still reaches are its side
//! of a minimum cut. Only the borders of a region have edges to the source or the sink, so paths
//! are few and phases fewer.

pub type Cost = u128;
pub type Node = usize;

pub const SOURCE: Node = 0;
pub const SINK: Node = 1;
pub const UNCUTTABLE: Cost = Cost::MAX / 2;

struct Edge {
    to: Node,
    room: Cost,
}

pub struct Graph {
    /// An edge's reverse is its neighbour: the two differ in the last bit of their index.
    edges: Vec<Edge>,
    leaving: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new() -> Graph {
        Graph { edges: Vec::new(), leaving: vec![Vec::new(); 2] }
    }

    pub fn node(&mut self) -> Node {
        self.leaving.push(Vec::new());
        self.leaving.len() - 1
    }

    /// Makes it cost `cost` to have `from` on the source's side and `to` on the sink's.
    pub fn edge(&mut self, from: Node, to: Node, cost: Cost) {
        for (from, to, room) in [(from, to, cost), (to, from, 0)] {
            self.leaving[from].push(self.edges.len());
            self.edges.push(Edge { to, room });
        }
    }

    /// For each node, whether it is on the source's side. Of equal cuts, that side is the smallest.
    pub fn source_side(mut self) -> Vec<bool> {
        loop {
            let distances = self.distances();
            if distances[SINK].is_none() {
                return distances.iter().map(Option::is_some).collect();
            }
            self.fill_shortest_paths(&distances);
        }
    }

    fn distances(&self) -> Vec<Option<usize>> {
        let mut distances = vec![None; self.leaving.len()];
        distances[SOURCE] = Some(0);
        let mut queue = std::collections::VecDeque::from([(SOURCE, 0)]);
        while let Some((node, distance)) = queue.pop_front() {
            for edge in self.leaving[node].iter().map(|&index| &self.edges[index]) {
                if edge.room > 0 && distances[edge.to].is_none() {
                    distances[edge.to] = Some(distance + 1);
                    queue.push_back((edge.to, distance + 1));
                }
            }
        }
        distances
    }

    fn fill_shortest_paths(&mut self, distances: &[Option<usize>]) {
        // For each node, how many of its edges are known to lead nowhere.
        let mut spent = vec![0; self.leaving.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let node = path.last().map_or(SOURCE, |&index| self.edges[index].to);
            if node == SINK {
                let flow = path.iter().map(|&index| self.edges[index].room).min().unwrap_or(0);
                for &index in &path {
                    self.edges[index].room -= flow;
                    self.edges[index ^ 1].room = self.edges[index ^ 1].room.saturating_add(flow);
                }
                path.truncate(path.iter().take_while(|&&it| self.edges[it].room > 0).count());
            } else if let Some(&index) = self.leaving[node].get(spent[node]) {
                let Edge { to, room } = self.edges[index];
                if room > 0 && distances[to] == Some(path.len() + 1) {
                    path.push(index);
                } else {
                    spent[node] += 1;
                }
            } else {
                let Some(dead_end) = path.pop() else { return };
                spent[self.edges[dead_end ^ 1].to] += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_other_cut_is_cheaper() {
        const NODES: usize = 8;
        let mut state = 1u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        for _ in 0..200 {
            let edges: Vec<_> =
                (0..20).map(|_| (below(NODES), below(NODES), below(9) as Cost)).collect();
            let mut graph = Graph::new();
            while graph.node() + 1 < NODES {}
            edges.iter().for_each(|&(from, to, cost)| graph.edge(from, to, cost));
            let cost = |side: &dyn Fn(Node) -> bool| -> Cost {
                edges.iter().filter(|edge| side(edge.0) && !side(edge.1)).map(|edge| edge.2).sum()
            };
            let cuts = (0..1 << NODES).filter(|set| set & 3 == 1 << SOURCE);
            let cheapest = cuts.map(|set| cost(&|node| set >> node & 1 == 1)).min();
            let found = graph.source_side();
            assert_eq!(Some(cost(&|node| found[node])), cheapest, "{edges:?}");
        }
    }
}
