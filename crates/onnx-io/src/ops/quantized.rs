//! Quantized ops.
//!
//! Real numbers that go to integers and back, and weights that are stored as bytes, become fake
//! quantization that states its exact grids. The legalizer makes quantized tensors of those. All else
//! is plain arithmetic on the integers, done in floats.

use tfmill_ir::{DType, QuantType};
use tfmill_tensor::BinaryOp;
use tfmill_tf::fake_quant::FakeQuant;

use super::prelude::*;
use super::{activations, convolution, pooling, products};
use crate::item::Integers;

pub static OPS: &[Op] = rows![
    "ConvInteger" => conv_integer,
    "DequantizeLinear" => dequantize_linear,
    "DynamicQuantizeLinear" => |node| node.input(0).map(dynamic),
    "MatMulInteger" => matmul_integer,
    "QLinearConv" => linear_conv,
    "QLinearMatMul" => |node| linear(node, 2, |x| Ok(products::product(x[0], x[1]))),
    "QuantizeLinear" => quantize_linear,
    "com.microsoft.DequantizeLinear" => dequantize_linear,
    "com.microsoft.DynamicQuantizeMatMul" => dynamic_matmul,
    "com.microsoft.MatMulIntegerToFloat" => matmul_to_float,
    "com.microsoft.QGemm" => linear_gemm,
    "com.microsoft.QLinearAdd" => |node| linear(node, 2, |x| Ok(x[0] + x[1])),
    "com.microsoft.QLinearAveragePool" => |node| linear(node, 1, |x| pooling::average(&node.on([x[0]]))),
    "com.microsoft.QLinearConcat" => linear_concat,
    "com.microsoft.QLinearGlobalAveragePool" => |node| linear(node, 1, |x| pooling::global(x[0], "tf.Mean")),
    "com.microsoft.QLinearLeakyRelu" => |node| linear(node, 1, |x| Ok(activations::leaky_relu(x[0], node.or("alpha", 0.01)?))),
    "com.microsoft.QLinearMul" => |node| linear(node, 2, |x| Ok(x[0] * x[1])),
    "com.microsoft.QLinearSigmoid" => |node| linear(node, 1, |x| Ok(x[0].sigmoid())),
    "com.microsoft.QuantizeLinear" => quantize_linear,
];

/// Float32 holds every integer up to this.
const EXACT: i64 = 1 << 24;

/// real = scale * (integer - zero_point)
#[derive(Clone, Copy)]
struct Grid<'g> {
    scale: Expr<'g>,
    zero_point: Option<Expr<'g>>,
    /// The axis along which they vary, unless they have one element.
    axis: i64,
    /// How many neighbours along it share each, or 0 if they are vectors.
    block: i64,
}

impl<'g> Grid<'g> {
    /// From the input at a position and the next.
    fn at(node: &Node<'g>, position: usize, axis: i64) -> Result<Self> {
        let zero_point =
            node.optional(position + 1)?.map(|_| floats(node, position + 1)).transpose()?;
        Ok(Grid { scale: node.input(position)?, zero_point, axis, block: 0 })
    }

    /// The scale and the zero point, such that they broadcast to `x`.
    fn spread(self, x: Expr<'g>) -> Result<(Expr<'g>, Option<Expr<'g>>)> {
        let spread = |part: Expr<'g>| -> Result<_> {
            Ok(match part.rank() {
                _ if part.ty().num_elements() == Some(1) => part.lone(),
                _ if self.block > 0 => {
                    let axis = x.axis(self.axis)?;
                    part.gather(x.graph.iota(x.size(axis)).floor_div(self.block as f64), axis)
                }
                Some(1) => part.trailed(x.ranked()? - 1 - x.axis(self.axis)?),
                _ => part,
            })
        };
        Ok((spread(self.scale.floats())?, self.zero_point.map(spread).transpose()?))
    }

    /// The type of bytes on this grid, if it is constant and LiteRT has such a type.
    fn stated(self, x: Expr<'g>, element: Type) -> Option<QuantType> {
        tfmill_ir::require!(
            [Type::I8, Type::U8].contains(&element) && self.scale.element() == Type::F32
        );
        let scales = self
            .scale
            .as_numbers()
            .filter(|all| all.iter().all(|&it| (it as f32).is_normal() && it > 0.0))?;
        let zeros = self.zero_point.map_or(Some(vec![0.0]), |it| it.as_numbers())?;
        let count = scales.len().max(zeros.len());
        let axis =
            (count != 1).then(|| x.axis(self.axis).ok()).map_or(Some(None), |it| it.map(Some))?;
        let is_whole = |length: usize| length == 1 || length == count;
        let fits = |axis| self.block == 0 && x.ty().dim(axis) == Some(count as i64);
        tfmill_ir::require!(
            count > 0 && is_whole(scales.len()) && is_whole(zeros.len()) && axis.is_none_or(fits)
        );
        tfmill_ir::require!(
            axis.is_none()
                || (self.scale.rank()? <= 1
                    && self.zero_point.is_none_or(|it| it.rank() <= Some(1)))
        );
        let pairs = scales.into_iter().cycle().zip(zeros.into_iter().cycle());
        let grids: Vec<_> = pairs.take(count).map(|(scale, zero)| (scale, zero as i64)).collect();
        Some(
            QuantType::storage(element == Type::I8, 8, false)
                .with_grids(axis.map(|it| it as usize), &grids),
        )
    }
}

/// The integers of an input as floats.
fn floats<'g>(node: &Node<'g>, position: usize) -> Result<Expr<'g>> {
    Ok(match (node.item(position), node.input(position)?) {
        (Item::Integers(integers), _) => integers.floats,
        (_, x) if let Some(few) = x.as_tensor().filter(|it| it.rank() <= 1) => {
            node.graph.constant(few.cast(DType::F32)?)
        }
        (_, x) => x.floats(),
    })
}

/// Rounds `x` onto the grid of a type. Its ranges are for readers that do not know the type.
fn fake_quantized<'g>(x: Expr<'g>, quant: &QuantType) -> Expr<'g> {
    let last = x.rank().unwrap_or(1) as i64 - 1;
    let (axis, grids) = (quant.axis().map_or(last, |axis| axis as i64), quant.grids());
    let [low, high] = [quant.range.0, quant.range.1].map(|end| {
        let ends: Vec<f32> =
            grids.iter().map(|&(scale, zero)| ((end - zero) as f64 * scale) as f32).collect();
        x.graph.constant(if quant.axis().is_some() {
            Tensor::vector(ends)
        } else {
            Tensor::scalar(ends[0])
        })
    });
    let name = match quant.axis() {
        Some(_) => "tf.FakeQuantWithMinMaxVarsPerChannel",
        None => "tf.FakeQuantWithMinMaxVars",
    };
    let op = x.moved(axis, last).op(name, &[low, high]);
    let op = op.attr(FakeQuant::STATED, FakeQuant::statement(quant));
    op.emit().moved(last, axis)
}

fn dequantize<'g>(integers: &Item<'g>, grid: Grid<'g>) -> Result<Expr<'g>> {
    let x = integers.tensor()?;
    let stated = grid.stated(x, x.element());
    if let Some((quant, stored)) = stated.as_ref().zip(x.as_tensor()) {
        let real = quant.dequantize(&stored).ok_or("its scales do not fit its input")?;
        return Ok(fake_quantized(x.graph.constant(real), quant));
    }
    let floats = match *integers {
        Item::Integers(Integers { origin: Some((real, ty)), .. })
            if let Some(quant) = stated.filter(|it| ty.quant() == Some(it)) =>
        {
            return Ok(fake_quantized(real, &quant));
        }
        Item::Integers(integers) => integers.floats,
        _ => x.floats(),
    };
    let (scale, zero_point) = grid.spread(x)?;
    Ok((zero_point.map_or(floats, |zero| floats - zero) * scale).cast(grid.scale.element()))
}

/// XNNPACK unpacks weights once and for itself, so it would leave an output of them unwritten.
pub(crate) fn unpacked(x: Expr) -> Expr {
    let (inner, order) =
        x.made_by("tf.Transpose").map_or((x, None), |[it, order]| (it, Some(order)));
    let fake = inner.producer().filter(|site| site.get::<Tensor>(FakeQuant::STATED).is_some());
    match fake.and_then(|site| site.operand(0)).filter(|real| real.as_tensor().is_some()) {
        Some(real) => order.map_or(real, |order| real.apply("tf.Transpose", &[order])),
        None => x,
    }
}

/// `bits` may be fewer than `element` has.
fn quantize<'g>(x: Expr<'g>, grid: Grid<'g>, element: Type, bits: Option<u32>) -> Result<Item<'g>> {
    let dtype = element.dtype().filter(|it| it.is_int() && it.size() <= 2);
    let dtype = dtype.ok_or("it converts for integers of up to 16 bits")?;
    let (low, high) =
        QuantType::full_range(!dtype.is_unsigned(), bits.unwrap_or(8 * dtype.size() as u32));
    let stated = grid.stated(x, element).filter(|_| bits.is_none() && x.element() == Type::F32);
    if let Some((quant, weights)) = stated.as_ref().zip(x.as_tensor()) {
        return Ok(Item::Tensor(x.graph.constant(rounded(&weights, quant)?)));
    }
    let (scale, zero_point) = grid.spread(x)?;
    let floats = (x.floats() / scale).round().plus(zero_point).clamp(low as f64, high as f64);
    let origin = stated.filter(|quant| quant.axis().is_none()).map(|quant| (x, quant.ty()));
    Ok(Item::Integers(Integers { stored: floats.cast(element), floats, origin }))
}

/// Quantizes weights as ONNX does, without reading them yet.
fn rounded(weights: &Tensor, quant: &QuantType) -> Result<Tensor> {
    let (scales, zeros): (Vec<f32>, Vec<i32>) =
        quant.grids().iter().map(|it| (it.0 as f32, it.1 as i32)).unzip();
    let mut shape = vec![1; quant.axis().map_or(0, |axis| weights.rank() - axis)];
    shape.first_mut().into_iter().for_each(|first| *first = scales.len());
    let steps = weights
        .zip(BinaryOp::Div, &Tensor::from_vec(&shape, scales))?
        .round_to(DType::I32, (-EXACT, EXACT))?;
    let shifted = steps.zip(BinaryOp::Add, &Tensor::from_vec(&shape, zeros))?.cast(DType::F32)?;
    Ok(shifted.round_to(quant.stored_dtype(), quant.range)?)
}

fn stated_grid<'g>(node: &Node<'g>) -> Result<Grid<'g>> {
    let block = node.or("block_size", 0)?;
    ensure!((0..=i32::MAX.into()).contains(&block), "its 'block_size' cannot be {block}");
    Ok(Grid { block, ..Grid::at(node, 1, node.or("axis", 1)?)? })
}

fn dequantize_linear<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let real = dequantize(node.item(0), stated_grid(node)?)?;
    Ok(real.cast(node.element("output_dtype")?.unwrap_or(real.element())))
}

fn quantize_linear<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let stored = node.stored.inputs.get(2).and_then(|name| node.scope.stored(name));
    let element = node.optional(2)?.map(|it| it.element()).or(node.element("output_dtype")?);
    let bits = stored.and_then(|zero_point| zero_point.element.packed_bits());
    quantize(node.input(0)?, stated_grid(node)?, element.unwrap_or(Type::U8), bits)
}

/// The real numbers of the input at a position, whose grid the next two are.
fn real<'g>(node: &Node<'g>, position: usize, axis: i64) -> Result<Expr<'g>> {
    dequantize(node.item(position), Grid::at(node, position + 1, axis)?)
}

/// Rounds onto the grid at a position, to integers of the same type as those at `like`.
fn result<'g>(node: &Node<'g>, x: Expr<'g>, position: usize, like: usize) -> Result<Item<'g>> {
    let element = node.optional(position + 1)?.unwrap_or(node.input(like)?).element();
    quantize(x, Grid::at(node, position, 1)?, element, None)
}

/// An op on `count` operands, each of which comes with its grid, as does the result.
fn linear<'g>(
    node: &Node<'g>,
    count: usize,
    op: impl Fn(&[Expr<'g>]) -> Result<Expr<'g>>,
) -> Result<Item<'g>> {
    ensure!(!node.flag("channels_last")?, "it converts with the channels first");
    let operands = (0..count).map(|at| real(node, 3 * at, if at == 0 { -2 } else { -1 }));
    result(node, op(&operands.collect::<Result<Vec<_>>>()?)?, 3 * count, 0)
}

/// A bias is on the grid of the products.
fn real_bias<'g>(node: &Node<'g>, position: usize) -> Result<Option<Expr<'g>>> {
    let scale = node.input(1)?.lone() * node.input(4)?;
    Ok(node.optional(position)?.map(|bias| bias.floats() * scale))
}

fn linear_conv<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let operands = [real(node, 0, 1)?, real(node, 3, 0)?].into_iter().chain(real_bias(node, 8)?);
    result(node, convolution::conv(&node.on(operands))?, 6, 0)
}

fn linear_gemm<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let (weights, alpha) = (real(node, 3, (!node.flag("transB")?).into())?, node.or("alpha", 1.0)?);
    let bias = real_bias(node, 6)?.map(|bias| bias.times(alpha));
    let sums = products::gemm(&node.on([real(node, 0, 0)?, weights].into_iter().chain(bias)))?;
    if node.optional(7)?.is_some() { result(node, sums, 7, 0) } else { Ok(Item::Tensor(sums)) }
}

fn linear_concat<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let parts = (2..node.inputs.len().max(3)).step_by(3).map(|position| real(node, position, 1));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    result(node, node.graph.join(&parts, parts[0].axis(node.need("axis")?)?), 0, 2)
}

/// One of a stack of matrices, from the positions of the stack, its scales and its zero points.
pub(super) fn dequantized_part<'g>(
    node: &Node<'g>,
    positions: [usize; 3],
    index: i64,
) -> Result<Expr<'g>> {
    let part = |position| -> Result<Tensor> {
        let stack = node.input(position)?.as_tensor().ok_or("its weights must be constant")?;
        let one = stack.slice_axis(0, tfmill_tensor::Span::new(index as usize, 1))?;
        Ok(one.reshape(&stack.shape()[1..])?)
    };
    let [weights, scale, zero_point] =
        [part(positions[0])?, part(positions[1])?, part(positions[2])?.cast(DType::F32)?]
            .map(|tensor| node.graph.constant(tensor));
    dequantize(
        &Item::Tensor(weights),
        Grid { scale, zero_point: Some(zero_point), axis: 1, block: 0 },
    )
}

/// As floats: bytes that span the tensor and zero, their scale, and their zero point.
fn spanning_bytes(x: Expr) -> [Expr; 3] {
    let whole = if x.rank() > Some(0) { x } else { x.flat() };
    let extreme = |name| whole.across(name, &Vec::from_iter(0..whole.rank().unwrap_or(1) as i64));
    let (low, high) = (extreme("tf.Min").min(0.0), extreme("tf.Max").max(0.0));
    let scale = ((high - low) / 255.0).only_if(high.greater(low), 1.0);
    let zero_point = (-low / scale).round();
    [((x / scale).round() + zero_point).clamp(0.0, 255.0), scale, zero_point]
}

pub(super) fn rounded_dynamically(x: Expr) -> Expr {
    let [bytes, scale, zero_point] = spanning_bytes(x);
    (bytes - zero_point) * scale
}

fn dynamic(x: Expr) -> [Item; 3] {
    let [bytes, scale, zero_point] = spanning_bytes(x);
    let [bytes, zero_point] = [bytes, zero_point].map(|floats| {
        Item::Integers(Integers { stored: floats.cast(Type::U8), floats, origin: None })
    });
    [bytes, Item::Tensor(scale), zero_point]
}

/// The integers of an input less their zero points, as floats. Weights stay bytes in the file.
fn centered<'g>(node: &Node<'g>, position: usize, zero: usize, axis: i64) -> Result<Expr<'g>> {
    let zero_point = node.optional(zero)?.map(|_| floats(node, zero)).transpose()?;
    let integers = match node.item(position) {
        &Item::Integers(integers) => Item::Integers(Integers { origin: None, ..integers }),
        other => other.clone(),
    };
    dequantize(&integers, Grid { scale: node.graph.float(1.0), zero_point, axis, block: 0 })
}

/// Sums of `depth` products of bytes. As floats they may be rounded. As integers they are exact,
/// since `x` is taken in digits so small that no sum of theirs is.
fn sums<'g>(
    x: Expr<'g>,
    depth: i64,
    product: impl Fn(Expr<'g>) -> Result<Expr<'g>>,
) -> Result<Item<'g>> {
    let (floats, base) = (product(x)?, EXACT / 255 / depth.max(1));
    ensure!(base >= 2, "its sums have too many terms to be exact");
    let (mut rest, mut reach, mut unit, mut stored) = (x, 255, 1, None);
    while reach > base {
        let higher = (rest / base as f64).floor();
        let digits = product(rest - higher * base as f64)?.cast(Type::I32);
        stored = Some((digits * unit as f64).plus(stored));
        (rest, reach, unit) = (higher, (reach + base - 1) / base, unit * base);
    }
    let highest = if unit == 1 { floats } else { product(rest)? }.cast(Type::I32) * unit as f64;
    Ok(Item::Integers(Integers { stored: highest.plus(stored), floats, origin: None }))
}

fn matmul_integer<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let (x, weights) = (centered(node, 0, 2, -2)?, centered(node, 1, 3, -1)?);
    let depth = weights.known(-2).or_else(|_| x.known(-1))?;
    sums(x, depth, |x| Ok(products::product(x, weights)))
}

fn conv_integer<'g>(node: &Node<'g>) -> Result<Item<'g>> {
    let (x, weights) = (centered(node, 0, 2, 1)?, centered(node, 1, 3, 0)?);
    let count = weights.ty().num_elements().ok_or("the sizes of its weights are open")?;
    sums(x, count / weights.known(0)?.max(1), |x| convolution::conv(&node.on([x, weights])))
}

fn matmul_to_float<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [_, _, scale, weight_scale] = node.first()?;
    let sums = products::product(centered(node, 0, 4, -2)?, centered(node, 1, 5, -1)?);
    Ok((sums * (scale * weight_scale)).plus(node.optional(6)?))
}

fn dynamic_matmul<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let ([bytes, scale, zero_point], item) = (dynamic(node.input(0)?), |at| node.item(at).clone());
    let inputs = vec![bytes, item(1), scale, item(2), zero_point, item(3), item(4)];
    matmul_to_float(&Node { inputs, ..node.clone() })
}
