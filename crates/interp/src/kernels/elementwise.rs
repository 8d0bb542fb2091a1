//! Fast element-wise arithmetic in single precision.

use crate::node::{Floats, Node, fits};
use tfmill_ir::{Tensor, require};
use tfmill_tf::fake_quant::FakeQuant;
use tfmill_tf::image::Layout;
use tfmill_vector_kernels::{Arithmetic, Bounds, Function};

pub fn unary(n: &Node) -> Option<Tensor> {
    let function = match n.name() {
        "tfl.abs" | "tf.Abs" => Function::Abs,
        "tf.Erf" => Function::Erf,
        "tfl.exp" | "tf.Exp" => Function::Exp,
        "tfl.gelu" if n.flag("approximate") => Function::GeluTanh,
        "tfl.gelu" => Function::Gelu,
        "tfl.hard_swish" => Function::HardSwish,
        "tfl.leaky_relu" | "tf.LeakyRelu" => Function::LeakyRelu(n.get("alpha")?),
        "tfl.logistic" | "tf.Sigmoid" => Function::Logistic,
        "tfl.neg" | "tf.Neg" => Function::Neg,
        "tfl.relu" | "tf.Relu" => Function::Clamp(Bounds(0.0, f32::INFINITY)),
        "tfl.relu6" | "tf.Relu6" => Function::Clamp(Bounds(0.0, 6.0)),
        "tfl.relu_0_to_1" => Function::Clamp(Bounds(0.0, 1.0)),
        "tfl.relu_n1_to_1" => Function::Clamp(Bounds(-1.0, 1.0)),
        "tfl.rsqrt" | "tf.Rsqrt" => Function::Rsqrt,
        "tfl.sqrt" | "tf.Sqrt" => Function::Sqrt,
        "tfl.square" | "tf.Square" => Function::Square,
        "tfl.tanh" | "tf.Tanh" => Function::Tanh,
        _ => return None,
    };
    let (elements, x) = n.floats(0)?;
    Some(Tensor::from_vec(x.shape(), tfmill_vector_kernels::map(function, &elements)))
}

pub fn binary(n: &Node) -> Option<Tensor> {
    let how = match n.name() {
        "tfl.add" | "tf.Add" | "tf.AddV2" => Arithmetic::Add,
        "tf.BiasAdd" => {
            let (x, bias) = (n.constant(0)?, n.constant(1)?);
            let mut column = vec![1; x.rank() - Layout::of(n.ir, n.op, x.rank())?.channel_axis()];
            column[0] = bias.len();
            return combine(Arithmetic::Add, &x, &bias.reshape(&column).ok()?, Bounds::NONE);
        }
        "tfl.div" | "tf.RealDiv" => Arithmetic::Div,
        "tfl.maximum" | "tf.Maximum" => Arithmetic::Max,
        "tfl.minimum" | "tf.Minimum" => Arithmetic::Min,
        "tfl.mul" | "tf.Mul" => Arithmetic::Mul,
        "tfl.prelu" => Arithmetic::Prelu,
        "tfl.squared_difference" | "tf.SquaredDifference" => Arithmetic::SquaredDifference,
        "tfl.sub" | "tf.Sub" => Arithmetic::Sub,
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
    let FakeQuant(grid) = FakeQuant::of(n)?;
    crate::quantized::snap(&n.constant(0)?, &grid)
}
