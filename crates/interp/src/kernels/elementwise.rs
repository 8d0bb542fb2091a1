//! Fast element-wise arithmetic in single precision.

use crate::node::{Floats, Node, fits};
use tfmill_ir::{Tensor, View, require};
use tfmill_tf::fake_quant::FakeQuant;
use tfmill_tf::image::Layout;
use tfmill_tfl as tfl;
use tfmill_vector_kernels::{Arithmetic, Bounds};

pub fn unary(n: &Node) -> Option<Tensor> {
    let function = super::curves::of(n)?.float?;
    let (elements, x) = n.floats(0)?;
    Some(Tensor::from_vec(x.shape(), tfmill_vector_kernels::map(function, &elements)))
}

pub fn binary(n: &Node) -> Option<Tensor> {
    let how = match n.builtin().name {
        tfl::Add::NAME => Arithmetic::Add,
        "tf.BiasAdd" => {
            let (x, bias) = (n.constant(0)?, n.constant(1)?);
            let mut column = vec![1; x.rank() - Layout::of(n.ir, n.op, x.rank())?.channel_axis()];
            column[0] = bias.len();
            return combine(Arithmetic::Add, &x, &bias.reshape(&column).ok()?, Bounds::NONE);
        }
        tfl::Div::NAME => Arithmetic::Div,
        tfl::Maximum::NAME => Arithmetic::Max,
        tfl::Minimum::NAME => Arithmetic::Min,
        tfl::Mul::NAME => Arithmetic::Mul,
        tfl::Prelu::NAME => Arithmetic::Prelu,
        tfl::SquaredDifference::NAME => Arithmetic::SquaredDifference,
        tfl::Sub::NAME => Arithmetic::Sub,
        _ => return None,
    };
    combine(how, &n.constant(0)?, &n.constant(1)?, n.bounds()?)
}

pub fn combine(how: Arithmetic, lhs: &Tensor, rhs: &Tensor, bounds: Bounds) -> Option<Tensor> {
    let shape = tfmill_tensor::broadcast_shapes(lhs.shape(), rhs.shape()).ok()?;
    require!(fits(&shape));
    let operands = [(&*Floats::of(lhs)?, lhs.shape()), (&*Floats::of(rhs)?, rhs.shape())];
    Some(Tensor::from_vec(&shape, tfmill_vector_kernels::combine(how, operands, &shape, bounds)))
}

pub fn fake_quant(n: &Node) -> Option<Tensor> {
    let (fake, real) = (FakeQuant::of(n)?, n.constant(0)?);
    match fake.integers(n, &real) {
        Some(integers) => fake.0.dequantize(&integers),
        None => crate::quantized::snap(&real, &fake.0),
    }
}
