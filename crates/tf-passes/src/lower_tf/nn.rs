//! Activations and losses.

use tfmill_ir::{Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;
use tfmill_tf::image::Layout;

use crate::formula::{binary, unary};

pub static RULES: &[Rule] = formulas![
    "tf.Selu" => |op| unary(op, selu),
    "tf.SeluGrad" => |op| binary(op, |dy, y| dy * y.less(0.0).select(y + SELU_SCALE * SELU_ALPHA, y.scalar(SELU_SCALE))),
    "tf.SparseMatMul" => dense_matmul,
    "tf.BatchNormWithGlobalNormalization" => global_batch_norm,
    "tf.Softmax" => |op| unary(op, softmax),
    "tf.LogSoftmax" => |op| unary(op, log_softmax),
    "tf.L2Loss" => l2_loss,
    "tf.BiasAddGrad" => bias_gradient,
    "tf.SoftmaxCrossEntropyWithLogits" => cross_entropy,
    "tf.SparseSoftmaxCrossEntropyWithLogits" => sparse_cross_entropy,
];

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;

fn selu(x: Expr) -> Expr {
    x.greater(0.0).select(x * SELU_SCALE, x.apply("tf.Expm1", &[]) * (SELU_SCALE * SELU_ALPHA))
}

fn over_classes<'g>(reduction: &'static str, x: Expr<'g>) -> Expr<'g> {
    x.reduce(reduction, x.graph.longs(&[-1]), true)
}

fn softmax(logits: Expr) -> Expr {
    let powers = (logits - over_classes("tf.Max", logits)).exp();
    powers / over_classes("tf.Sum", powers)
}

fn log_softmax(logits: Expr) -> Expr {
    let shifted = logits - over_classes("tf.Max", logits);
    shifted - over_classes("tf.Sum", shifted.exp()).log()
}

/// Its operands are dense tensors that only hold many zeros.
fn dense_matmul(op: Site) -> Option<Expr> {
    Some(op.redo("tf.MatMul", &op.inputs::<2>()?.map(|x| x.cast(Type::F32))).emit())
}

fn global_batch_norm(op: Site) -> Option<Expr> {
    let [x, mean, variance, offset, scale] = op.inputs()?;
    let factor = (variance + op.get::<f64>("variance_epsilon")?).rsqrt();
    let factor = if op.flag("scale_after_normalization") { factor * scale } else { factor };
    Some(x * factor + (offset - mean * factor))
}

fn l2_loss(op: Site) -> Option<Expr> {
    let [x] = op.inputs()?;
    let axes: Vec<_> = (0..x.rank()? as i64).collect();
    Some((x * x).reduce("tf.Sum", op.graph.longs(&axes), false) / 2.0)
}

fn bias_gradient(op: Site) -> Option<Expr> {
    let [x] = op.inputs()?;
    let layout = Layout::of(&op.graph.ir(), op.op, x.rank()?)?;
    let axes: Vec<_> =
        (0..layout.rank as i64).filter(|&axis| axis != layout.channel_axis() as i64).collect();
    Some(x.reduce("tf.Sum", op.graph.longs(&axes), false))
}

/// The loss, and its gradient.
fn cross_entropy(op: Site) -> Option<[Expr; 2]> {
    let [logits, labels] = op.inputs()?;
    require!(logits.rank() != Some(0));
    let terms = logits.apply("tf.LogSoftmax", &[]).apply("tf.MulNoNan", &[-labels]);
    Some([
        terms.reduce("tf.Sum", op.graph.longs(&[-1]), false),
        logits.apply("tf.Softmax", &[]) - labels,
    ])
}

/// A label that is out of range gives NaN, as on a GPU.
fn sparse_cross_entropy(op: Site) -> Option<Vec<Expr>> {
    let [logits, labels] = op.inputs()?;
    let (classes, graph) = (logits.ty().dim(-1).filter(|_| logits.rank() == Some(2))?, op.graph);
    let hot = labels
        .op("tf.OneHot", &[graph.int(classes), logits.scalar(1.0), logits.scalar(0.0)])
        .attr("axis", 1i64)
        .emit();
    let is_valid = labels.scalar(0.0).less_equal(labels) & labels.less(classes as f64);
    let poison = is_valid
        .select(logits.scalar(0.0), logits.scalar(f64::NAN))
        .apply("tf.ExpandDims", &[graph.longs(&[-1])]);
    Some(logits.op("tf.SoftmaxCrossEntropyWithLogits", &[hot + poison]).emit_all(&op.types()))
}
