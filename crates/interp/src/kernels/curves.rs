//! The fast kernels for functions of one element.
//!
//! An op needs no row here to run. Without one it is evaluated as in folding, and a quantized
//! result is then rounded onto its grid. A row makes it fast, and exact to the runtime's last step.

use crate::node::Node;
use tfmill_ir::View;
use tfmill_tfl::{self as tfl, Spec};
use tfmill_vector_kernels::integer::Curve;
use tfmill_vector_kernels::{Bounds, Function};

pub struct Kernels {
    pub float: Option<Function>,
    pub integer: Option<Curve>,
}

pub fn of(n: &Node) -> Option<Kernels> {
    let both = |float, integer| Kernels { float: Some(float), integer: Some(integer) };
    let float = |float| Kernels { float: Some(float), integer: None };
    let integer = |integer| Kernels { float: None, integer: Some(integer) };
    let builtin = n.builtin();
    Some(match builtin.name {
        tfl::Abs::NAME => both(Function::Abs, Curve::Abs),
        tfl::Elu::NAME => integer(Curve::Elu),
        tfl::Exp::NAME => both(Function::Exp, Curve::Exp),
        tfl::Gelu::NAME => match n.ir.view::<tfl::Gelu>(n.op)?.approximate {
            true => both(Function::GeluTanh, Curve::GeluTanh),
            false => both(Function::Gelu, Curve::Gelu),
        },
        tfl::HardSwish::NAME => both(Function::HardSwish, Curve::HardSwish),
        tfl::LeakyRelu::NAME => {
            let alpha = n.get("alpha")?;
            both(Function::LeakyRelu(alpha), Curve::LeakyRelu(alpha))
        }
        tfl::Log::NAME => integer(Curve::Log),
        tfl::Logistic::NAME => both(Function::Logistic, Curve::Logistic),
        tfl::Neg::NAME => float(Function::Neg),
        tfl::Rsqrt::NAME => both(Function::Rsqrt, Curve::Rsqrt),
        tfl::Sqrt::NAME => both(Function::Sqrt, Curve::Sqrt),
        tfl::Square::NAME => float(Function::Square),
        tfl::Tanh::NAME => both(Function::Tanh, Curve::Tanh),
        "tf.Erf" => float(Function::Erf),
        _ => {
            let (low, high) = builtin.interface::<Spec>()?.clamps?;
            let bounds = Bounds(low as f32, high as f32);
            both(Function::Clamp(bounds), Curve::Clamp(bounds))
        }
    })
}
