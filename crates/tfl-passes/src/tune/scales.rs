//! Factors that reach the weights of a layer from afar, as that of attention's scores does.

use tfmill_ir::{Ir, Op, Tensor, Type, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tfl::*;

use crate::matching::*;
use crate::optimize::bounds;
use crate::optimize::layer::{Layer, along};

pub static RULES: &[Rule] = rules![Mul | Div | Neg => scale_in_weights];

/// How many ops back a layer is looked for.
const MOST_STEPS_BACK: usize = 6;

/// Some neighbouring output channels of a layer, and its constants.
struct Channels {
    layer: Layer,
    range: std::ops::Range<usize>,
    filter: Tensor,
    bias: Tensor,
}

impl Channels {
    fn all(ir: &Ir, value: Value) -> Option<Channels> {
        let layer = Layer::open_to_fusion(ir, value)?;
        let (filter, bias) = (layer.changeable_filter(ir)?, layer.constant_bias(ir)?);
        Some(Channels { layer, range: 0..layer.channels, filter, bias })
    }

    /// Those that `value` is proportional to, and that nothing else depends on.
    fn behind(ir: &Ir, value: Value, steps: usize) -> Option<Channels> {
        let op = ir.defining_op(value).filter(|_| steps > 0 && ir.has_one_use(value))?;
        let behind = |operand| Channels::behind(ir, ir.operand(op, operand)?, steps - 1);
        match ir.name(op) {
            Transpose::NAME => behind(0),
            _ if family(ir, op) == Family::Reshape => behind(0),
            BatchMatMul::NAME => behind(0).or_else(|| behind(1)),
            Split::NAME => {
                let split: Split = ir.view(op)?;
                require!(is_last_axis(ir, split.split_dim, split.value));
                let all = Channels::all(ir, split.value)?;
                let width = all.layer.channels / ir.results(op).len();
                let start = width * ir.position(value);
                Some(Channels { range: start..start + width, ..all })
            }
            _ => Channels::all(ir, value),
        }
    }
}

/// matmul(heads(dense(x, w)), keys) * k  =>  matmul(heads(dense(x, w * k)), keys)
fn scale_in_weights(rw: &mut Rewriter, op: Op) -> Option<Value> {
    let x = rw.operand(op, 0).filter(|&x| has_root_type(rw, x) && rw.element(x) == Type::F32)?;
    let factor = match rw.operand(op, 1) {
        Some(factor) => {
            rw.const_splat(factor).filter(|_| rw.ty(factor).num_elements() == Some(1))?
        }
        None => -1.0,
    } as f32;
    let combine = if rw.is(op, Div::NAME) { BinaryOp::Div } else { BinaryOp::Mul };
    require!(is_linear(rw, op) && bounds::scales_input(combine, &Tensor::scalar(factor)));
    let Channels { layer, range, filter, bias } = Channels::behind(rw, x, MOST_STEPS_BACK)?;
    let factors = (0..layer.channels).map(|it| if range.contains(&it) { factor } else { 1.0 });
    let factors = Tensor::vector(factors.collect());
    let filter = filter.zip(combine, &along(&factors, &filter, layer.at.axis)?).ok()?;
    let bias = bias.zip(combine, &factors).ok()?;
    let has_bias = layer.bias_operand(rw).is_some();
    let mut replace = |position, tensor: Tensor| {
        let constant = Rewriter::before(rw, layer.op).constant(tensor);
        rw.set_operand(layer.op, position, constant);
    };
    replace(layer.at.weights, filter);
    if has_bias {
        replace(layer.at.bias, bias);
    }
    Some(x)
}
