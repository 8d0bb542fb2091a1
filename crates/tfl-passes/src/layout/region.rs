//! Spreading an order of axes over connected ops, and choosing which of them take it.
//!
//! Each op of a region either turns or stays, and so each end of a net has one of two orders. A net
//! pays for every order that some end has. That is a sum of terms "any of these ops stays" and "any
//! of these ops turns", whose least value is a minimum cut: the ops on the source's side turn.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use tfmill_ir::{Ir, Op, Value, require};
use tfmill_tfl::Layer;

use super::cut::{Cost, Graph, Node, SINK, SOURCE, UNCUTTABLE};
use super::net::{End, Net, Port, root_of};
use super::order::Order;
use super::regrouping::{EqualAxes, equal_axes};
use super::turn::{Offer, Turn};

/// How many offers an op weighs in a sweep, so that no graph makes the search quadratic.
const MOST_OFFERS: usize = 12;

// What a transpose costs. Each of these only decides where all those above it tie.
const AN_OP: Cost = 1 << 104;
const AN_ELEMENT: Cost = 1 << 64;
/// A quantization is found by the dequantization that follows it.
const ON_A_GRID: Cost = 1 << 54;
/// It hides a bias, an activation or a padding from the layer.
const BESIDE_A_LAYER: Cost = 1 << 44;
const AN_AXIS: Cost = 1 << 32;
/// Trading one transpose for another is no gain by itself.
const A_NEW_ORDER: Cost = 1 << 28;
/// For each op that follows: behind a layer's activation, a transpose is out of the way.
const EARLINESS: Cost = 1;

/// What an open size is taken to be.
const TYPICAL_SIZE: u32 = 32;

/// What one sweep over a function remembers.
pub struct Search {
    offers: FxHashMap<Op, Vec<Offer>>,
    /// How many ops follow each one.
    following: FxHashMap<Op, usize>,
    /// For the reshapes that have not turned since.
    equal_axes: FxHashMap<Op, EqualAxes>,
}

#[derive(Default)]
struct Region {
    turns: Vec<Turn>,
    turn_of: FxHashMap<Op, usize>,
    nets: Vec<Net>,
    net_of: FxHashMap<Value, usize>,
}

impl Search {
    pub fn new(ir: &Ir, function: Op) -> Search {
        let following = ir.descendants(function).into_iter().rev().zip(0..).collect();
        Search { offers: FxHashMap::default(), following, equal_axes: equal_axes(ir, function) }
    }

    /// Offers each order in the net of `root` to the ends with another. Returns whether ops turned.
    pub fn improve_around(&mut self, ir: &mut Ir, root: Value) -> bool {
        let net = Net::of(ir, root_of(ir, root).0);
        let orders = net.orders();
        let pairs = orders.iter().flat_map(|to| orders.iter().map(move |from| (from, to)));
        pairs.filter(|(from, to)| from != to).take(MOST_OFFERS).any(|(from, to)| {
            let region = self.spread(ir, offers(&net, from, to).collect());
            let has_turned = region.settle(ir, self).is_some();
            if has_turned {
                region.turns.iter().for_each(|turn| drop(self.equal_axes.remove(&turn.op)));
            }
            has_turned
        })
    }

    /// The region of the ops that take these offers, and those that their turns make in turn.
    fn spread(&mut self, ir: &Ir, mut pending: VecDeque<(Op, Offer)>) -> Region {
        let (mut region, mut offered) = (Region::default(), FxHashSet::default());
        while let Some((op, offer)) = pending.pop_front() {
            if region.turn_of.contains_key(&op) || !self.is_new(op, &offer) {
                continue;
            }
            let equal = self.equal_axes.get(&op).map_or(&[][..], |it| it);
            let Some(turn) = Turn::plan(ir, op, &offer, equal) else { continue };
            for (value, order) in turn.values(ir) {
                let (root, from) = root_of(ir, value);
                let (net, to) = (region.net(ir, root), from.then(order));
                let old = from.canonical(net.sizes);
                if old != to.canonical(net.sizes) && offered.insert((root, old)) {
                    pending.extend(offers(net, &from, &to));
                }
            }
            // The same turn, as its other side would be offered it.
            let operands =
                (0..ir.operands(op).len()).find_map(|it| turn.order_at(Port::Operand(it)));
            let results = turn.order_at(Port::Result(0)).cloned().map(Offer::Results);
            for offer in operands.cloned().map(Offer::Operands).into_iter().chain(results) {
                self.is_new(op, &offer);
            }
            region.turn_of.insert(op, region.turns.len());
            region.turns.push(turn);
        }
        region
    }

    /// Notes an offer, and tells whether `op` should weigh it.
    fn is_new(&mut self, op: Op, offer: &Offer) -> bool {
        let known = self.offers.entry(op).or_default();
        let is_new = known.len() < MOST_OFFERS && !known.contains(offer);
        known.extend(is_new.then(|| offer.clone()));
        is_new
    }

    /// What one transpose in `net` costs.
    fn price(&self, ir: &Ir, net: &Net) -> Cost {
        let sizes = net.sizes.iter().map(|&size| u32::try_from(size).unwrap_or(TYPICAL_SIZE));
        let layers = net.ends.iter().filter_map(|end| Layer::of(ir, end.op?));
        let following = ir.defining_op(net.root).and_then(|op| self.following.get(&op));
        AN_OP
            + AN_ELEMENT * Cost::from(sizes.fold(1, u32::saturating_mul))
            + ON_A_GRID * Cost::from(net.ty.quant().is_some())
            + BESIDE_A_LAYER * layers.take(2).count() as Cost
            + AN_AXIS * net.sizes.len() as Cost
            + EARLINESS * *following.unwrap_or(&self.following.len()) as Cost
    }
}

/// What the ends of `net` that have it in the order `from` must take, to have it in the order `to`.
fn offers(net: &Net, from: &Order, to: &Order) -> impl Iterator<Item = (Op, Offer)> {
    let from = from.canonical(net.sizes);
    let ends = net.ends.iter().filter(move |end| end.order.canonical(net.sizes) == from);
    ends.filter_map(|end| {
        let order = end.order.inverse().then(to);
        require!(!order.is_identity());
        Some(match end.port {
            Port::Operand(_) => (end.op?, Offer::Operands(order)),
            Port::Result(_) => (end.op?, Offer::Results(order)),
        })
    })
}

/// The ends of a net that have one order.
#[derive(Default)]
struct Takers {
    /// Whether an end has it whatever its op does.
    is_certain: bool,
    staying: Vec<Node>,
    turning: Vec<Node>,
}

impl Region {
    fn net(&mut self, ir: &Ir, root: Value) -> &Net {
        let index = *self.net_of.entry(root).or_insert(self.nets.len());
        if index == self.nets.len() {
            self.nets.push(Net::of(ir, root));
        }
        &self.nets[index]
    }

    /// The turn that would give `end` another order, and that order.
    fn turned(&self, end: &End) -> Option<(usize, Order)> {
        let turn = *self.turn_of.get(&end.op?)?;
        Some((turn, end.order.then(self.turns[turn].order_at(end.port)?)))
    }

    /// Makes the turns that are worth it. `None` if there are none.
    fn settle(&self, ir: &mut Ir, search: &Search) -> Option<()> {
        let chosen = self.choose(|net| search.price(ir, net));
        let new_order = |end: &End| self.turned(end).filter(|it| chosen[it.0]).map(|it| it.1);
        let turns: Vec<&Turn> =
            self.turns.iter().zip(&chosen).filter(|it| *it.1).map(|it| it.0).collect();
        let nets: Vec<&Net> = self
            .nets
            .iter()
            .filter(|net| net.ends.iter().any(|end| new_order(end).is_some()))
            .collect();

        // The cut takes a reshape to be as dear as a transpose, and would move one for nothing.
        let (before, after) = (Moves::count(&nets, |_| None), Moves::count(&nets, new_order));
        let ops = after.ops + turns.iter().map(|turn| turn.added_ops()).sum::<usize>();
        require!(ops <= before.ops && after.transposes <= before.transposes);
        require!(ops < before.ops || before.transposes > 0);

        turns.iter().for_each(|turn| turn.retype_results(ir));
        nets.iter().try_for_each(|net| net.rewire(ir, new_order))?;
        turns.iter().try_for_each(|turn| turn.finish(ir))
    }

    /// For each turn, whether the cheapest layout has it.
    fn choose(&self, price: impl Fn(&Net) -> Cost) -> Vec<bool> {
        let mut graph = Graph::new();
        let nodes: Vec<Node> = self.turns.iter().map(|_| graph.node()).collect();
        for (turn, &node) in self.turns.iter().zip(&nodes) {
            graph.edge(node, SINK, AN_OP * turn.added_ops() as Cost);
        }
        for net in &self.nets {
            let mut takers: FxHashMap<Order, Takers> = FxHashMap::default();
            for end in &net.ends {
                let old = end.order.canonical(net.sizes);
                let turned =
                    self.turned(end).map(|(turn, new)| (nodes[turn], new.canonical(net.sizes)));
                match turned.filter(|(_, new)| *new != old) {
                    Some((node, new)) => {
                        takers.entry(old).or_default().staying.push(node);
                        takers.entry(new).or_default().turning.push(node);
                    }
                    None => takers.entry(old).or_default().is_certain = true,
                }
            }
            let is_transposed = |it: &Takers| !it.is_certain && !it.staying.is_empty();
            if takers.values().any(|it| it.is_certain) && takers.values().any(is_transposed) {
                let trading =
                    takers.values().filter(|it| !it.is_certain).flat_map(|it| &it.turning);
                trading.for_each(|&node| graph.edge(node, SINK, A_NEW_ORDER));
            }
            charge(&mut graph, takers.values().filter(|it| !it.is_certain).collect(), price(net));
        }
        let turns = graph.source_side();
        nodes.into_iter().map(|node| turns[node]).collect()
    }
}

/// Makes each order of a net cost `price` if any op takes it. The cut that is found does not depend
/// on the sequence of the edges.
fn charge(graph: &mut Graph, orders: Vec<&Takers>, price: Cost) {
    let staying: Vec<&[Node]> =
        orders.iter().map(|it| &it.staying[..]).filter(|it| !it.is_empty()).collect();
    let turning: Vec<&[Node]> =
        orders.iter().map(|it| &it.turning[..]).filter(|it| !it.is_empty()).collect();
    let any_stays = |graph: &mut Graph, nodes: &[Node]| {
        let hub = graph.node();
        nodes.iter().for_each(|&node| graph.edge(hub, node, UNCUTTABLE));
        hub
    };
    let any_turns = |graph: &mut Graph, nodes: &[Node]| {
        let hub = graph.node();
        nodes.iter().for_each(|&node| graph.edge(node, hub, UNCUTTABLE));
        hub
    };
    // Ops that go from one order to one other pay once in any case, and again if they disagree.
    // Leaving out the first keeps the inside of a region clear of the source and the sink.
    for &nodes in &staying {
        let from = if turning.contains(&nodes) { any_turns(graph, nodes) } else { SOURCE };
        let to = any_stays(graph, nodes);
        graph.edge(from, to, price);
    }
    for nodes in turning.into_iter().filter(|nodes| !staying.contains(nodes)) {
        let from = any_turns(graph, nodes);
        graph.edge(from, SINK, price);
    }
}

/// What some nets need to give each end its order.
#[derive(Default)]
struct Moves {
    ops: usize,
    /// Those of the ops that are more than a reshape.
    transposes: usize,
}

impl Moves {
    fn count(nets: &[&Net], new_order: impl Fn(&End) -> Option<Order>) -> Moves {
        let mut moves = Moves::default();
        for net in nets {
            let orders = net.ends.iter().map(|end| new_order(end).unwrap_or(end.order.clone()));
            let orders: FxHashSet<Order> = orders.map(|it| it.canonical(net.sizes)).collect();
            let sequences: FxHashSet<_> = orders.iter().map(|it| it.long_axes(net.sizes)).collect();
            moves.ops += orders.len() - 1;
            moves.transposes += sequences.len() - 1;
        }
        moves
    }
}
