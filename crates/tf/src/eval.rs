//! The values of `tf` ops whose operands are known.

use std::cmp::Ordering;

use tfmill_ir::{DType, Query, Scalar, Tensor, Type};
use tfmill_kernels::elementwise::{self, Binary, Comparison, Unary};
use tfmill_kernels::reduce::{self, Reduction};
use tfmill_kernels::window::{Padding, Window, convolve};
use tfmill_kernels::{generate, index, linalg, movement, shape};
use tfmill_tensor::BinaryOp;

use crate::infer::strided_slice_of;
use crate::node::{Known, Node, Stuck, known, valid};

/// Operands and results of more elements would take seconds to compute on.
const MOST_ELEMENTS: i64 = 1 << 29;
/// Results may always have this many elements, however small the operands.
const FREE_ELEMENTS: i64 = 1 << 24;
/// A tiling that is larger, and more than doubles its operand, is cheaper to run than to store.
const FREE_TILED_BYTES: usize = 8 << 10;

/// The `eval` hook of every `tf` op. It declines work that would exhaust time or memory.
pub fn eval(query: &Query) -> Option<Vec<Tensor>> {
    results(Node(query)).ok()
}

fn results(n: Node) -> Known<Vec<Tensor>> {
    Ok(match n.name() {
        "IdentityN" => n.tensors(0..n.operand_count())?,
        "ShapeN" => {
            (0..n.operand_count()).map(|operand| sizes(n, n.ty(operand)?)).collect::<Known<_>>()?
        }
        "Split" => movement::split_evenly(&n.tensor(1)?, n.int(0)?, n.result_count())?,
        "SplitV" => movement::split(&n.tensor(0)?, n.int(2)?, &n.ints(1)?)?,
        "Unpack" => movement::unpack(&n.tensor(0)?, n.attr("axis")?, n.result_count())?,
        "ConcatOffset" => concat_offsets(n)?,
        "BroadcastGradientArgs" => broadcast_gradient_axes(n)?,
        _ => vec![result(n)?],
    })
}

fn result(n: Node) -> Known<Tensor> {
    Ok(match n.name() {
        "Shape" => sizes(n, n.ty(0)?)?,
        "VariableShape" | "TensorListElementShape" => sizes(n, n.held(0)?)?,
        "Rank" => integer(n, n.shape(0)?.len() as i64)?,
        "Size" => integer(n, known(n.ty(0)?.num_elements())?)?,
        "ZerosLike" => generate::zeros(n.result_dtype(0)?, &known(n.ty(0)?.static_shape())?)?,
        "OnesLike" => {
            Tensor::splat(n.result_dtype(0)?, &known(n.ty(0)?.static_shape())?, Scalar::Int(1))?
        }
        "Empty" => generate::zeros(n.result_dtype(0)?, &shape::sizes(&n.ints(0)?)?)?,
        "Fill" => n.tensor(1)?.reshape(&[])?.broadcast_to(&shape::sizes(&n.ints(0)?)?)?,
        // Most ops have a first operand that is not constant, and end here.
        name => {
            let x = n.tensor(0)?;
            check_size(n)?;
            if let Some(op) = unary_op(name) {
                elementwise::unary(op, &x)?
            } else if let Some(op) = binary_op(name) {
                elementwise::binary(op, &x, &n.tensor(1)?)?
            } else if let Some(comparison) = comparison(name) {
                elementwise::compare(comparison, &x, &n.tensor(1)?)?
            } else if let Some(reduction) = reduction(name) {
                reduce::reduce(reduction, &x, &n.ints(1)?, n.flag("keep_dims"))?
            } else {
                other(n, x)?
            }
        }
    })
}

fn check_size(n: Node) -> Known<()> {
    let count = |ty: Type| ty.num_elements().unwrap_or(if ty.is_static() { i64::MAX } else { 0 });
    let given = (0..n.operand_count())
        .filter_map(|operand| n.0.ty(operand))
        .map(count)
        .fold(0, i64::saturating_add);
    let declared = n.0.result_type(0).filter(|ty| ty.is_static());
    let made = declared.or_else(|| n.0.infer()?.first().copied()).map_or(0, count);
    known((given <= MOST_ELEMENTS && made <= FREE_ELEMENTS.max(2 * given)).then_some(()))
}

fn unary_op(name: &str) -> Option<Unary> {
    Some(match name {
        "Abs" | "ComplexAbs" => Unary::Abs,
        "Acos" => Unary::Acos,
        "Acosh" => Unary::Acosh,
        "Asin" => Unary::Asin,
        "Asinh" => Unary::Asinh,
        "Atan" => Unary::Atan,
        "Atanh" => Unary::Atanh,
        "Ceil" => Unary::Ceil,
        "Conj" => Unary::Conj,
        "Cos" => Unary::Cos,
        "Cosh" => Unary::Cosh,
        "Elu" => Unary::Elu,
        "Erf" => Unary::Erf,
        "Erfc" => Unary::Erfc,
        "Exp" => Unary::Exp,
        "Expm1" => Unary::Expm1,
        "Floor" => Unary::Floor,
        "Imag" => Unary::Imag,
        "Inv" | "Reciprocal" => Unary::Reciprocal,
        "Invert" | "LogicalNot" => Unary::Not,
        "IsFinite" => Unary::IsFinite,
        "IsInf" => Unary::IsInf,
        "IsNan" => Unary::IsNan,
        "Lgamma" => Unary::Lgamma,
        "Log" => Unary::Log,
        "Log1p" => Unary::Log1p,
        "Neg" => Unary::Neg,
        "Real" => Unary::Real,
        "Relu" => Unary::Relu,
        "Relu6" => Unary::Relu6,
        "Rint" | "Round" => Unary::Round,
        "Rsqrt" => Unary::Rsqrt,
        "Sigmoid" => Unary::Sigmoid,
        "Sign" => Unary::Sign,
        "Sin" => Unary::Sin,
        "Sinh" => Unary::Sinh,
        "Softplus" => Unary::Softplus,
        "Sqrt" => Unary::Sqrt,
        "Square" => Unary::Square,
        "Tan" => Unary::Tan,
        "Tanh" => Unary::Tanh,
        _ => return None,
    })
}

pub(crate) fn binary_op(name: &str) -> Option<Binary> {
    Some(match name {
        "Add" | "AddV2" => Binary::Add,
        "Atan2" => Binary::Atan2,
        "BitwiseAnd" | "LogicalAnd" => Binary::And,
        "BitwiseOr" | "LogicalOr" => Binary::Or,
        "BitwiseXor" => Binary::Xor,
        "Div" | "RealDiv" => Binary::Div,
        "DivNoNan" => Binary::DivNoNan,
        "FloorDiv" => Binary::FloorDiv,
        "FloorMod" => Binary::FloorMod,
        "LeftShift" => Binary::ShiftLeft,
        "Maximum" => Binary::Max,
        "Minimum" => Binary::Min,
        "Mod" | "TruncateMod" => Binary::Mod,
        "Mul" => Binary::Mul,
        "MulNoNan" => Binary::MulNoNan,
        "Pow" => Binary::Pow,
        "RightShift" => Binary::ShiftRight,
        "SquaredDifference" => Binary::SquaredDifference,
        "Sub" => Binary::Sub,
        _ => return None,
    })
}

fn comparison(name: &str) -> Option<Comparison> {
    Some(match name {
        "Equal" => Comparison::Equal,
        "NotEqual" => Comparison::NotEqual,
        "Less" => Comparison::Less,
        "LessEqual" => Comparison::LessEqual,
        "Greater" => Comparison::Greater,
        "GreaterEqual" => Comparison::GreaterEqual,
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<Reduction> {
    Some(match name {
        "Sum" => Reduction::Sum,
        "Mean" => Reduction::Mean,
        "Prod" => Reduction::Product,
        "Min" | "All" => Reduction::Min,
        "Max" | "Any" => Reduction::Max,
        _ => return None,
    })
}

/// The remaining ops, given their first operand.
fn other(n: Node, x: Tensor) -> Known<Tensor> {
    let count = n.operand_count();
    let scan = |reduction| {
        Ok(reduce::scan(reduction, &x, n.int(1)?, n.flag("exclusive"), n.flag("reverse"))?)
    };
    let scatter = |combine| Ok(index::scatter_nd(&x, &n.tensor(1)?, &n.tensor(2)?, combine)?);
    Ok(match n.name() {
        "Identity" | "StopGradient" | "PreventGradient" | "Snapshot" | "GuaranteeConst"
        | "DeepCopy" => x,
        "EnsureShape" => {
            shape::merge(&x.dims(), &n.shape_attr("shape").unwrap_or(x.dims()))?;
            x
        }
        "Cast" => cast(n, &x)?,
        "Bitcast" => elementwise::bitcast(&x, n.result_dtype(0)?)?,
        "ToBool" => Tensor::scalar(if x.rank() == 0 { x.get(0).is_true() } else { !x.is_empty() }),
        "Complex" => elementwise::complex(&x, &n.tensor(1)?)?,
        "TruncateDiv" if x.dtype().is_int() => x.zip(BinaryOp::Div, &n.tensor(1)?)?,
        "AddN" => {
            n.tensors(1..count)?.iter().try_fold(x, |sum, term| sum.zip(BinaryOp::Add, term))?
        }
        "BiasAdd" | "BiasAddV1" if n.text("data_format") != "NCHW" => {
            x.zip(BinaryOp::Add, &n.tensor(1)?)?
        }
        "ClipByValue" => x.zip(BinaryOp::Min, &n.tensor(2)?)?.zip(BinaryOp::Max, &n.tensor(1)?)?,
        "LeakyRelu" => leaky_relu(&x, n.attr("alpha")?)?,
        "Softmax" => softmax(&x)?,
        "SelectV2" => elementwise::select(&x, &n.tensor(1)?, &n.tensor(2)?)?,
        "Select" => select_rows(&x, &n.tensor(1)?, &n.tensor(2)?)?,

        "Reshape" => movement::reshape(&x, &n.ints(1)?)?,
        "ExpandDims" => movement::reshape(&x, &shape::expand_dims(&x.dims(), n.int(1)?)?)?,
        "Squeeze" => movement::reshape(
            &x,
            &known(shape::squeeze(&x.dims(), &n.attr::<Vec<i64>>("squeeze_dims")?)?)?,
        )?,
        "Transpose" => movement::transpose(&x, &n.ints(1)?)?,
        "ReverseV2" => x.reverse(&shape::axes(&n.ints(1)?, x.rank())?)?,
        "BroadcastTo" => x.broadcast_to(&shape::sizes(&n.ints(1)?)?)?,
        "Tile" => {
            let tiled = movement::tile(&x, &n.ints(1)?)?;
            let is_small = tiled.byte_len() <= FREE_TILED_BYTES.max(2 * x.byte_len());
            known((is_small || n.0.knowledge.is_running()).then_some(tiled))?
        }
        "Slice" => movement::slice(&x, &n.ints(1)?, &n.ints(2)?)?,
        "StridedSlice" => strided_slice_of(n)?.apply(&x)?,
        "Pack" => movement::pack(&n.tensors(0..count)?, n.attr("axis")?)?,
        "Concat" => movement::concat(&n.tensors(1..count)?, n.int(0)?)?,
        "ConcatV2" => movement::concat(&n.tensors(0..count - 1)?, n.int(count - 1)?)?,
        "Pad" => movement::pad(&x, &n.ints(1)?, &generate::zero(x.dtype()))?,
        "PadV2" => movement::pad(&x, &n.ints(1)?, &generate::only_element(&n.tensor(2)?)?)?,
        "MirrorPad" => movement::mirror_pad(&x, &n.ints(1)?, n.text("mode") == "SYMMETRIC")?,
        "MatrixBandPart" => movement::band_part(&x, n.int(1)?, n.int(2)?)?,
        "MatrixDiag" | "MatrixDiagV2" | "MatrixDiagV3" => matrix_diag(n, &x)?,

        "Gather" => index::gather(&x, &n.tensor(1)?, 0, 0)?,
        "GatherV2" => index::gather(&x, &n.tensor(1)?, n.int(2)?, n.attr("batch_dims")?)?,
        "GatherNd" => index::gather_nd(&x, &n.tensor(1)?)?,
        "ScatterNd" => {
            let zeros = generate::zeros(n.result_dtype(0)?, &shape::sizes(&n.ints(2)?)?)?;
            index::scatter_nd(&zeros, &x, &n.tensor(1)?, Some(BinaryOp::Add))?
        }
        "TensorScatterUpdate" => return scatter(None),
        "TensorScatterAdd" => return scatter(Some(BinaryOp::Add)),
        "TensorScatterSub" => return scatter(Some(BinaryOp::Sub)),
        "TensorScatterMin" => return scatter(Some(BinaryOp::Min)),
        "TensorScatterMax" => return scatter(Some(BinaryOp::Max)),
        "UnsortedSegmentSum" => segments(n, &x, BinaryOp::Add, 0)?,
        "UnsortedSegmentProd" => segments(n, &x, BinaryOp::Mul, 1)?,
        "DynamicStitch" | "ParallelDynamicStitch" => stitch(n)?,
        "Where" => index::nonzero(&x),
        "OneHot" => {
            let depth = shape::sizes(&[n.int(1)?])?[0];
            index::one_hot(&x, depth, n.attr("axis")?, &n.tensor(2)?, &n.tensor(3)?)?
        }
        "InvertPermutation" => {
            let inverse = shape::invert_permutation(&shape::permutation(&n.ints(0)?, x.len())?);
            integers(n, &inverse.into_iter().map(|axis| axis as i64).collect::<Vec<_>>())?
        }
        "DataFormatVecPermute" => {
            let (from, to) = (n.text("src_format"), n.text("dst_format"));
            let kept =
                |axis: &char| x.shape().first() == Some(&from.len()) || !"NC".contains(*axis);
            let place =
                |axis| from.chars().filter(kept).position(|it| it == axis).map(|at| at as i64);
            let order = known(to.chars().filter(kept).map(place).collect::<Option<Vec<_>>>())?;
            index::gather(&x, &Tensor::vector(order), 0, 0)?
        }
        "BroadcastArgs" => integers(n, &shape::broadcast(&n.ints(0)?, &n.ints(1)?)?)?,
        "Range" => generate::range(&x, &n.tensor(1)?, &n.tensor(2)?)?,

        "ArgMax" => reduce::arg_extreme(Ordering::Greater, &x, n.int(1)?, n.result_dtype(0)?)?,
        "ArgMin" => reduce::arg_extreme(Ordering::Less, &x, n.int(1)?, n.result_dtype(0)?)?,
        "Cumsum" => return scan(Reduction::Sum),
        "Cumprod" => return scan(Reduction::Product),
        "MatMul" => {
            linalg::matmul(&x, &n.tensor(1)?, n.flag("transpose_a"), n.flag("transpose_b"))?
        }
        "BatchMatMul" | "BatchMatMulV2" => {
            linalg::matmul(&x, &n.tensor(1)?, n.flag("adj_x"), n.flag("adj_y"))?
        }
        "Conv2D" | "DepthwiseConv2dNative" => convolution(n, &x)?,
        "MatrixInverse" => linalg::inverse(&x, n.flag("adjoint"))?,
        "MatrixDeterminant" => linalg::determinant(&x)?,
        "Cholesky" => linalg::cholesky(&x)?,
        "MatrixSolve" => linalg::solve(&x, &n.tensor(1)?, n.flag("adjoint"))?,
        "MatrixTriangularSolve" => {
            let (lower, upper) = if n.flag("lower") { (-1, 0) } else { (0, -1) };
            linalg::solve(
                &movement::band_part(&x, lower, upper)?,
                &n.tensor(1)?,
                n.flag("adjoint"),
            )?
        }
        _ => return Err(Stuck::Unknown),
    })
}

fn integers(n: Node, values: &[i64]) -> Known<Tensor> {
    Ok(generate::integers(n.result_dtype(0)?, &[values.len()], values)?)
}

fn integer(n: Node, value: i64) -> Known<Tensor> {
    Ok(generate::integers(n.result_dtype(0)?, &[], &[value])?)
}

fn sizes(n: Node, ty: Type) -> Known<Tensor> {
    integers(n, known(ty.shape().filter(|_| ty.is_static()))?)
}

fn cast(n: Node, x: &Tensor) -> Known<Tensor> {
    let dtype = n.result_dtype(0)?;
    let truncates = n.flag("Truncate") && dtype.is_float() && dtype != x.dtype();
    known((!truncates).then_some(()))?;
    Ok(x.cast(dtype)?)
}

fn leaky_relu(x: &Tensor, alpha: f64) -> Known<Tensor> {
    let slope = |x: f64| Scalar::Float(if x > 0.0 { x } else { x * alpha });
    Ok(elementwise::map(&[x], x.dtype(), &|x| Ok(slope(x[0].parts().0)))?)
}

fn softmax(x: &Tensor) -> Known<Tensor> {
    let shifted = x.zip(BinaryOp::Sub, &reduce::reduce(Reduction::Max, x, &[-1], true)?)?;
    let powers = elementwise::unary(Unary::Exp, &shifted)?;
    Ok(powers.zip(BinaryOp::Div, &reduce::reduce(Reduction::Sum, &powers, &[-1], true)?)?)
}

/// Only for folding: an interpreter has faster kernels.
fn convolution(n: Node, x: &Tensor) -> Known<Tensor> {
    known((n.text("data_format") == "NHWC" && !n.0.knowledge.is_running()).then_some(()))?;
    let mut filter = n.tensor(1)?;
    let [height, width, depth, last] = known(<[usize; 4]>::try_from(filter.shape()).ok())?;
    if n.name() != "Conv2D" {
        filter = filter.reshape(&[height, width, 1, depth * last])?;
    }
    let list = |name| n.attr::<Vec<i64>>(name).unwrap_or_default();
    let (strides, dilations, margins) =
        (list("strides"), list("dilations"), list("explicit_paddings"));
    let window = |axis: usize, size: usize| {
        let padding = match n.text("padding") {
            "SAME" => Padding::Same,
            "VALID" => Padding::Valid,
            _ => Padding::Explicit(*margins.get(2 * axis)?, *margins.get(2 * axis + 1)?),
        };
        let (stride, dilation) = (*strides.get(axis)?, *dilations.get(axis)?);
        Some(Window { size: size as i64, stride, dilation, padding })
    };
    Ok(convolve(x, &filter, [known(window(1, height))?, known(window(2, width))?])?)
}

/// The old `Select`, whose condition lines up with the leading axes.
fn select_rows(condition: &Tensor, a: &Tensor, b: &Tensor) -> Known<Tensor> {
    let mut shape = condition.shape().to_vec();
    shape.resize(a.rank(), 1);
    Ok(elementwise::select(&condition.reshape(&shape)?, a, b)?)
}

/// Square matrices with `x` on their main diagonal.
fn matrix_diag(n: Node, x: &Tensor) -> Known<Tensor> {
    let len = *known(x.dims().last())?;
    let mut padding = generate::zeros(x.dtype(), &[])?;
    if n.operand_count() > 1 {
        let square = [n.int(2)?, n.int(3)?].iter().all(|size| [-1, len].contains(size));
        known((square && n.int(1)? == 0).then_some(()))?;
        padding = n.tensor(4)?;
    }
    let everywhere = Tensor::splat(DType::Bool, &[len as usize; 2], Scalar::Bool(true))?;
    let column = movement::reshape(x, &shape::expand_dims(&x.dims(), -1)?)?;
    Ok(elementwise::select(&movement::band_part(&everywhere, 0, 0)?, &column, &padding)?)
}

fn segments(n: Node, x: &Tensor, combine: BinaryOp, identity: i64) -> Known<Tensor> {
    let ids = n.tensor(1)?;
    let shape = shape::sizes(&[&[n.int(2)?], known(x.dims().get(ids.rank()..))?].concat())?;
    let base = Tensor::splat(x.dtype(), &shape, Scalar::Int(identity))?;
    Ok(index::scatter_nd(&base, &ids.reshape(&[ids.len(), 1])?, x, Some(combine))?)
}

fn stitch(n: Node) -> Known<Tensor> {
    let count = n.operand_count() / 2;
    let shape = known(known(n.0.infer())?.first().and_then(|ty| ty.static_shape()))?;
    (0..count).try_fold(generate::zeros(n.result_dtype(0)?, &shape)?, |stitched, part| {
        let indices = n.tensor(part)?;
        if indices.is_empty() {
            return Ok(stitched);
        }
        Ok(index::scatter_nd(
            &stitched,
            &indices.reshape(&[indices.len(), 1])?,
            &n.tensor(count + part)?,
            None,
        )?)
    })
}

fn concat_offsets(n: Node) -> Known<Vec<Tensor>> {
    let shapes =
        (1..n.operand_count()).map(|operand| n.ints(operand)).collect::<Known<Vec<_>>>()?;
    let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
    let rank = shape::concat(&shapes, n.int(0)?)?.len();
    let (axis, mut offset) = (shape::axis(n.int(0)?, rank)?, vec![0; rank]);
    let next = |shape: &&[i64]| {
        let tensor = integers(n, &offset);
        offset[axis] = shape::add(offset[axis], shape[axis]);
        tensor
    };
    shapes.iter().map(next).collect()
}

/// For each of two shapes, the axes of their broadcast over which its gradient is summed.
fn broadcast_gradient_axes(n: Node) -> Known<Vec<Tensor>> {
    let shapes = [n.ints(0)?, n.ints(1)?];
    valid!(shapes.iter().all(|shape| shape::is_static(shape)), "sizes must not be negative");
    let rank = shape::broadcast(&shapes[0], &shapes[1])?.len();
    let axes = |shape: &Vec<i64>| {
        let padded = std::iter::repeat_n(&1, rank - shape.len()).chain(shape);
        let summed = (0..).zip(padded).filter(|&(_, &size)| size == 1 && shapes[0] != shapes[1]);
        integers(n, &summed.map(|(axis, _)| axis).collect::<Vec<_>>())
    };
    shapes.iter().map(axes).collect()
}
