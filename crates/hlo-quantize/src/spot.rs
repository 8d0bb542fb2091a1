//! The groups of StableHLO ops that are quantized as one.

use tfmill_hlo::dimensions::{Convolution, Dot, others};
use tfmill_ir::{Ir, Op, Origin, Traits, Type, Value, require};
use tfmill_tf_quantize::lift::ops_between;
use tfmill_tf_quantize::spot::name_of;

/// More ops than this do not just compute the shape of a value.
const MAX_SHAPE_OPS: usize = 32;

/// A product with the bias and the activation that follow it, or a gather or a sum by itself.
pub struct Spot {
    pub layer: Op,
    pub bias: Option<Bias>,
    /// The upper bound of a rectifier: 6 or infinity.
    pub ceiling: Option<f64>,
    /// Whether something is broadcast to a shape that is only known when it runs.
    is_dynamic: bool,
}

#[derive(Clone, Copy)]
pub struct Bias {
    pub add: Op,
    pub broadcast: Option<Op>,
    /// The op that takes the bias itself, and as which operand.
    pub input: (Op, usize),
}

/// A value that is combined with another, and the broadcast that brings it to that one's shape.
#[derive(Clone, Copy)]
struct Spread {
    source: Value,
    broadcast: Option<Op>,
}

impl Spread {
    fn of(ir: &Ir, value: Value, other: Value) -> Option<Spread> {
        let Some(op) = ir.defining_op(value) else {
            return Some(Spread { source: value, broadcast: None });
        };
        let broadcast = match ir.name(op) {
            "stablehlo.broadcast_in_dim" => Some(op),
            "stablehlo.dynamic_broadcast_in_dim" => {
                require!(is_shape_of(ir, ir.operand(op, 1)?, other));
                Some(op)
            }
            _ => None,
        };
        Some(Spread { source: broadcast.map_or(Some(value), |op| ir.operand(op, 0))?, broadcast })
    }

    fn is_dynamic(self, ir: &Ir) -> bool {
        self.broadcast.is_some_and(|op| ir.operands(op).len() > 1)
    }
}

/// Whether `shape` is made of nothing but constants and the sizes of `value`.
fn is_shape_of(ir: &Ir, shape: Value, value: Value) -> bool {
    let mut parts = vec![shape];
    for _ in 0..MAX_SHAPE_OPS {
        let Some(part) = parts.pop() else { return true };
        let Some(op) = ir.defining_op(part) else { return false };
        match ir.name(op) {
            "shape.shape_of" | "stablehlo.get_dimension_size" if ir.operands(op) == [value] => {}
            "stablehlo.reshape" | "stablehlo.concatenate" => parts.extend(ir.operands(op)),
            _ if ir.has(op, Traits::CONSTANT) => {}
            _ => return false,
        }
    }
    false
}

/// The two ways to read a commutative op, each with the position of the second value.
fn either_way(ir: &Ir, op: Op) -> impl Iterator<Item = (Value, Value, usize)> {
    ir.inputs(op).into_iter().flat_map(|[a, b]| [(a, b, 1), (b, a, 0)])
}

/// If `op` is a ReLU or ReLU6: its input, its ceiling, and whether it broadcasts dynamically.
fn rectifier(ir: &Ir, op: Op) -> Option<(Value, f64, bool)> {
    let bound = |value, input, expected| {
        let spread = Spread::of(ir, value, input)?;
        (ir.const_splat(spread.source) == Some(expected)).then(|| spread.is_dynamic(ir))
    };
    match ir.name(op) {
        "stablehlo.maximum" => either_way(ir, op)
            .find_map(|(input, zero, _)| Some((input, f64::INFINITY, bound(zero, input, 0.0)?))),
        "stablehlo.clamp" => {
            let [low, input, high] = ir.inputs(op)?;
            Some((input, 6.0, bound(low, input, 0.0)? | bound(high, input, 6.0)?))
        }
        _ => None,
    }
}

pub fn is_product(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), "stablehlo.convolution" | "stablehlo.dot_general")
        && ir.operands(op).iter().chain(ir.results(op)).all(|&it| ir.element(it) == Type::F32)
}

impl Spot {
    /// The longest spot that ends at `last`.
    pub fn ending_at(ir: &Ir, last: Op) -> Option<Spot> {
        Spot::matching(ir, last, &|bias| ir.const_tensor(bias).is_some())
    }

    /// The spot that is all a function does, on the function's arguments in their order.
    pub fn filling(ir: &Ir, function: Op) -> Option<Spot> {
        let &[result] = ir.returned(function) else { return None };
        let is_argument = |value| !matches!(ir.origin(value), Origin::Result(..));
        let spot = Spot::matching(ir, ir.defining_op(result)?, &is_argument)?;
        let inputs = spot.inputs().into_iter().map(|(op, index)| ir.operand(op, index));
        let args = ir.function_args(function);
        require!(args.iter().all(|&arg| ir.has_one_use(arg)));
        inputs.eq(args.iter().copied().map(Some)).then_some(spot)
    }

    fn matching(ir: &Ir, last: Op, is_bias: &dyn Fn(Value) -> bool) -> Option<Spot> {
        Spot::fused(ir, last, is_bias).filter(|spot| spot.is_closed(ir, last)).or_else(|| {
            let is_sum =
                ir.is(last, "stablehlo.add") && ir.result_type(last)?.element() == Type::F32;
            require!(is_sum || is_product(ir, last) || ir.is(last, "stablehlo.gather"));
            Some(Spot { layer: last, bias: None, ceiling: None, is_dynamic: false })
        })
    }

    fn fused(ir: &Ir, last: Op, is_bias: &dyn Fn(Value) -> bool) -> Option<Spot> {
        let (op, ceiling, is_dynamic) = match rectifier(ir, last) {
            Some((input, ceiling, is_dynamic)) => {
                (ir.defining_op(input)?, Some(ceiling), is_dynamic)
            }
            None => (last, None, false),
        };
        if is_product(ir, op) {
            return Some(Spot { layer: op, bias: None, ceiling, is_dynamic });
        }
        require!(ir.is(op, "stablehlo.add"));
        either_way(ir, op).find_map(|(sums, addend, position)| {
            let layer = ir.defining_op(sums).filter(|&layer| is_product(ir, layer))?;
            let spread = Spread::of(ir, addend, sums).filter(|it| is_bias(it.source))?;
            let input = spread.broadcast.map_or((op, position), |broadcast| (broadcast, 0));
            let bias = Some(Bias { add: op, broadcast: spread.broadcast, input });
            Some(Spot { layer, bias, ceiling, is_dynamic: is_dynamic || spread.is_dynamic(ir) })
        })
    }

    /// Whether nothing else needs the values on the way from the layer to `last`.
    fn is_closed(&self, ir: &Ir, last: Op) -> bool {
        let ops = ops_between(ir, &self.inputs(), last);
        let steps = [Some(self.layer), self.bias.map(|bias| bias.add)].into_iter().flatten();
        let mut inner = steps.filter(|&op| op != last).flat_map(|op| ir.results(op));
        inner.all(|&value| ir.users(value).all(|user| ops.contains(&user)))
    }

    /// The layer's two operands, then the bias.
    pub fn inputs(&self) -> Vec<(Op, usize)> {
        [(self.layer, 0), (self.layer, 1)].into_iter().chain(self.bias.map(|it| it.input)).collect()
    }

    /// Such as `conv_with_bias_and_relu_dynamic`.
    pub fn name(&self, ir: &Ir) -> String {
        let layer = tfmill_hlo::mnemonic(ir, self.layer).replace("convolution", "conv");
        let bias =
            self.bias.map(|it| if it.broadcast.is_some() { "bias" } else { "bias_same_shape" });
        let activation = self.ceiling.map(|it| if it.is_finite() { "relu6" } else { "relu" });
        name_of(&layer, &[bias, activation]) + if self.is_dynamic { "_dynamic" } else { "" }
    }

    /// The axis of the output channels in the weights, and in the result.
    pub fn channel_axes(&self, ir: &Ir) -> Option<(usize, usize)> {
        let (weights, result) = match Convolution::of(ir, self.layer)
            .filter(|_| ir.is(self.layer, "stablehlo.convolution"))
        {
            Some(layout) => (*layout.kernel.last()?, *layout.output.last()?),
            None => {
                let dot = Dot::of(ir, self.layer)?;
                let taken = [dot.rhs_batching_dimensions, dot.rhs_contracting_dimensions].concat();
                let [free] = others(ir.rank(ir.operand(self.layer, 1)?)?, &taken)[..] else {
                    return None;
                };
                (free, ir.result_type(self.layer)?.rank()? as i64 - 1)
            }
        };
        Some((usize::try_from(weights).ok()?, usize::try_from(result).ok()?))
    }
}
