//! Matrix products. With zero points `p` and `q` and `n` terms to a sum,
//! `Σ(a - p)(b - q) = Σab - (q Σa + p Σb - n p q)`.

use super::Centred;
use prost::Message;
use tfmill_ir::{Bytes, Type, require};
use tfmill_tf::einsum::{Equation, Label};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::xla::DotDimensions;

/// The part that each axis of an operand plays.
struct Side<'g> {
    operand: Centred<'g>,
    batch: Vec<i64>,
    contracted: Vec<i64>,
    free: Vec<i64>,
}

fn operands(site: Site) -> Option<[Centred; 2]> {
    let [lhs, rhs] = site.inputs().filter(|_| site.ty().element() == Type::I32)?;
    Some([Centred::of(lhs)?.unshielded(), Centred::weights(rhs)?])
}

pub fn matmul(site: Site) -> Option<Expr> {
    let [mut lhs, mut rhs] = operands(site)?;
    [lhs.bytes, rhs.bytes] = with_one_batch([lhs.bytes, rhs.bytes])?;
    let rows = lhs.bytes.rank()? as i64 - 2;
    let side = |operand, contracts_rows: bool| {
        let (contracted, free) = if contracts_rows { (rows, rows + 1) } else { (rows + 1, rows) };
        Side { operand, batch: (0..rows).collect(), contracted: vec![contracted], free: vec![free] }
    };
    let flips = [["transpose_a", "adj_x"], ["transpose_b", "adj_y"]]
        .map(|it| it.iter().any(|name| site.flag(name)));
    let Some(zero_points) = lhs.computed else {
        return Some(dot(side(lhs, flips[0]), side(rhs, !flips[1]), site.ty()));
    };
    require!(!flips[0] && lhs.is_uniform_along(&[-1]) && rhs.zero_point == 0);
    let totals = side(rhs, !flips[1]).sums(rows as usize, 1);
    Some(dot(side(lhs, false), side(rhs, !flips[1]), site.ty()) - zero_points * totals)
}

/// XLA does not broadcast.
fn with_one_batch(operands: [Expr; 2]) -> Option<[Expr; 2]> {
    let [Some(lhs), Some(rhs)] = operands.map(|it| it.shape()?.split_last_chunk::<2>()) else {
        return None;
    };
    if lhs.0 == rhs.0 && tfmill_kernels::shape::is_static(lhs.0) {
        return Some(operands);
    }
    let (graph, batch) = (operands[0].graph, tfmill_kernels::shape::broadcast(lhs.0, rhs.0).ok()?);
    let [lhs_sizes, rhs_sizes] =
        [(operands[0], lhs.0), (operands[1], rhs.0)].map(|(operand, batch)| {
            let (sizes, axes) = (operand.measure(Type::I64), batch.len() as i64);
            [(0, axes), (axes, 2)].map(|(start, len)| {
                sizes.apply("tf.Slice", &[graph.ints(&[start]), graph.ints(&[len])])
            })
        });
    let common = lhs_sizes[0].apply("tf.BroadcastArgs", &[rhs_sizes[0]]);
    let targets = [lhs_sizes[1], rhs_sizes[1]]
        .map(|matrix| graph.int(0).apply("tf.Concat", &[common, matrix]));
    Some([(0, lhs.1), (1, rhs.1)].map(|(side, matrix)| {
        let ty = Type::tensor(&[&batch[..], matrix].concat(), Type::I8);
        operands[side].op("tf.BroadcastTo", &[targets[side]]).emit_as(ty)
    }))
}

pub fn einsum(site: Site) -> Option<Expr> {
    let operands = operands(site).filter(|it| it[0].computed.is_none())?;
    let shapes = [operands[0].bytes.shape()?, operands[1].bytes.shape()?];
    let Equation { inputs, output } =
        Equation::parse(&site.get::<String>("equation")?, &shapes.map(<[i64]>::len))?;
    let [left, right] = [inputs.first()?, inputs.get(1)?];
    let place = |labels: &[Label], label: &Label| labels.iter().position(|it| it == label);
    let (shared, left_free): (Vec<Label>, Vec<Label>) =
        left.iter().partition(|it| right.contains(it));
    let (batch, contracted): (Vec<Label>, Vec<Label>) =
        shared.iter().partition(|it| output.contains(it));
    let right_free: Vec<Label> = right.iter().copied().filter(|it| !left.contains(it)).collect();
    let made = [&batch[..], &left_free, &right_free].concat();
    // Diagonals, sums within one operand and broadcasts are no dot product.
    let is_distinct =
        |labels: &[Label]| labels.iter().enumerate().all(|(at, it)| place(labels, it) == Some(at));
    require!(is_distinct(left) && is_distinct(right) && made.len() == output.len());
    let size = |side: usize, label| Some(shapes[side][place(&inputs[side], label)?]);
    require!(shared.iter().all(|it| size(0, it) == size(1, it)
        && (size(0, it) > Some(-1) || matches!(it, Label::Letter(_)))));
    let axes = |labels: &[Label], wanted: &[Label]| -> Vec<i64> {
        wanted.iter().filter_map(|it| place(labels, it)).map(|at| at as i64).collect()
    };
    let [lhs, rhs] = [(0, &left_free), (1, &right_free)].map(|(side, free)| Side {
        operand: operands[side],
        batch: axes(&inputs[side], &batch),
        contracted: axes(&inputs[side], &contracted),
        free: axes(&inputs[side], free),
    });
    let sizes = made.iter().map(|it| size(0, it).or(size(1, it))).collect::<Option<Vec<_>>>()?;
    Some(transposed(dot(lhs, rhs, Type::tensor(&sizes, Type::I32)), &axes(&made, &output)))
}

fn transposed<'g>(x: Expr<'g>, order: &[i64]) -> Expr<'g> {
    if order.is_sorted() { x } else { x.transpose(order) }
}

impl<'g> Side<'g> {
    /// The sums along the contracted axes, with `gap` axes of size 1 from position `at` on.
    fn sums(&self, at: usize, gap: usize) -> Expr<'g> {
        let remaining =
            |axis: &i64| axis - self.contracted.iter().filter(|&it| it < axis).count() as i64;
        let order: Vec<_> = self.batch.iter().chain(&self.free).map(remaining).collect();
        let sums = transposed(self.operand.sum(&self.contracted), &order);
        (0..gap).fold(sums, |sums, _| sums.expand_dims(at as i64))
    }
}

/// The result has the batch axes, then the free ones of either side.
fn dot<'g>(lhs: Side<'g>, rhs: Side<'g>, ty: Type) -> Expr<'g> {
    let dimensions = DotDimensions {
        lhs_contracting: lhs.contracted.clone(),
        rhs_contracting: rhs.contracted.clone(),
        lhs_batch: lhs.batch.clone(),
        rhs_batch: rhs.batch.clone(),
    };
    let (a, b) = (lhs.operand, rhs.operand);
    let product = a.bytes.op("tf.XlaDotV2", &[b.bytes]).attr("precision_config", "");
    let product =
        product.attr("dimension_numbers", Bytes::from(dimensions.encode_to_vec())).emit_as(ty);
    let (p, q, batch) = (a.zero_point as f64, b.zero_point as f64, lhs.batch.len());
    let of_lhs = (q != 0.0).then(|| lhs.sums(batch + lhs.free.len(), rhs.free.len()) * q);
    let of_rhs = (p != 0.0).then(|| rhs.sums(batch, lhs.free.len()) * p);
    match (of_lhs, of_rhs) {
        (Some(of_lhs), Some(of_rhs)) => {
            let both = of_lhs + of_rhs;
            let sizes = rhs
                .contracted
                .iter()
                .map(|&axis| b.bytes.measure(Type::I64).at(0, axis).cast(Type::I32));
            product
                - (both - sizes.fold(a.bytes.graph.int((p * q) as i64), |share, size| size * share))
        }
        (of_lhs, of_rhs) => of_lhs.or(of_rhs).map_or(product, |share| product - share),
    }
}
