//! Folding the strides of a model's first convolution into its channels.
//!
//! A TPU pads channels to the width of its registers, so a picture with three wastes most of them.
//! The host moves each block of pixels that one stride covers into the channels. The convolution then
//! steps by one block, with a filter that is padded to whole blocks and rearranged likewise.

use super::annotate::clusters;
use super::layout::is_from_host_iterator;
use crate::wrappers::{self, constant};
use crate::{marks, replicate, schedule};
use tfmill_ir::{Attr, Attrs, Builder, Ir, Name, Op, OpState, Tensor, Type, Value, require};
use tfmill_rewrite::Pass;

pub(crate) static SPACE_TO_DEPTH: Pass = Pass::on_module(
    "tf-tpu-space-to-depth-pass",
    "Lets the host move blocks of pixels into the channels of a strided first convolution",
    |ir, module, _| {
        for (cluster, function) in clusters(ir, module) {
            for arg in ir.function_args(function).to_vec() {
                transform(ir, cluster, function, arg);
            }
        }
        Ok(())
    },
);

const FORWARD: Name = "tf.Conv2D";
const GRADIENT: Name = "tf.Conv2DBackpropFilter";

/// More channels than a register has lanes gain nothing.
const LANES: i64 = 128;
/// Keeps the arithmetic on sizes far from overflowing.
const MAX_SIZE: i64 = 1 << 24;

/// The zeros before and after the rows, and before and after the columns.
type Margins = [[i64; 2]; 2];

/// How a convolution, or its gradient, reads in blocks.
struct Window {
    op: Op,
    block: i64,
    filter: [i64; 4],
    /// In blocks.
    input_margins: Margins,
    /// In pixels.
    filter_margins: Margins,
}

fn transform(ir: &mut Ir, cluster: Op, function: Op, arg: Value) -> Option<()> {
    require!(ir.get(cluster, marks::CORES).unwrap_or(1) == 1);
    let input = ir.operand(cluster, ir.position(arg))?;
    let sources = replicate::inputs(ir, input).filter(|_| ir.has_one_use(input));
    let feeds_replicas = sources.is_some();
    let sources = sources.unwrap_or(vec![input]);
    require!(sources.iter().all(|&it| is_from_host_iterator(ir, it) && ir.ty(it) == ir.ty(arg)));

    let &[batch, height, width, channels] = ir.shape(arg)? else { return None };
    require!([height, width, channels].iter().all(|size| (1..MAX_SIZE).contains(size)));
    let (steps, padded, margins) = lead_up(ir, arg)?;
    let mut users: Vec<Op> = ir.users(padded).collect();
    require!(
        ir.uses(padded).iter().all(|it| it.index() == 0 && ir.block(it.op) == ir.body(function))
    );
    schedule::sort(ir, &mut users);
    let window = |op| Window::of(ir, op, [height, width], margins);
    let windows: Vec<Window> = users.into_iter().map(window).collect::<Option<_>>()?;
    let block = windows.first()?.block;
    require!(windows.iter().all(|window| window.block == block && window.filter[2] == channels));
    require!(height % block == 0 && width % block == 0 && block * block * channels <= LANES);

    let shape = [batch, height / block, width / block, block * block * channels];
    let ty = ir.ty(arg).with_shape(&shape);
    let mut folded = Vec::new();
    for source in sources {
        let fold = OpState::of("tf.SpaceToDepth", &[source]).attr("block_size", block);
        let producer = ir.defining_op(source)?;
        folded.push(Builder::after(ir, producer).emit_as(ty, fold.attr("data_format", "NHWC")));
    }
    if feeds_replicas {
        replicate::set_inputs(ir, input, &folded);
        ir.set_type(input, ty);
    } else {
        ir.set_operand(cluster, ir.position(arg), folded[0]);
    }
    ir.set_type(arg, ty);
    ir.sync_signature(function);
    for step in steps {
        match (ir.name(step), ir.operand(step, 0)?, ir.result(step)?) {
            ("tf.Pad", input, _) => ir.replace(step, &[input]),
            (_, _, result) => ir.set_type(result, ir.ty(result).with_shape(&shape)),
        }
    }
    windows.iter().try_for_each(|window| window.rewrite(ir))
}

/// The casts and pads that alone use `arg`, what they give, and the zeros that they add.
fn lead_up(ir: &Ir, arg: Value) -> Option<(Vec<Op>, Value, Margins)> {
    let (mut steps, mut value, mut margins) = (Vec::new(), arg, Margins::default());
    while let Some(op) =
        ir.single_user(value).filter(|&op| ir.is(op, "tf.Cast") || ir.is(op, "tf.Pad"))
    {
        if ir.is(op, "tf.Pad") {
            let sizes = ir.const_ints(ir.operand(op, 1)?)?;
            require!(sizes.iter().all(|size| (0..MAX_SIZE).contains(size)));
            let [0, 0, top, bottom, left, right, 0, 0] = sizes[..] else { return None };
            let added = [top, bottom, left, right];
            margins.as_flattened_mut().iter_mut().zip(added).for_each(|(sum, size)| *sum += size);
        }
        steps.push(op);
        value = ir.result(op)?;
    }
    Some((steps, value, margins))
}

impl Window {
    fn of(ir: &Ir, op: Op, sizes: [i64; 2], margins: Margins) -> Option<Window> {
        let filter = match ir.name(op) {
            FORWARD => ir.shape(ir.operand(op, 1)?)?.to_vec(),
            GRADIENT => ir.const_ints(ir.operand(op, 1)?)?,
            _ => return None,
        };
        let filter: [i64; 4] = filter.try_into().ok()?;
        require!(filter.iter().all(|size| (1..MAX_SIZE).contains(size)));
        let [1, block @ 2..LANES, stride, 1] = ir.get::<Vec<i64>>(op, "strides")?[..] else {
            return None;
        };
        require!(stride == block && ir.get::<Vec<i64>>(op, "dilations")? == [1; 4]);
        require!(ir.str_attr(op, "data_format") == Some("NHWC"));

        let (mut input_margins, mut filter_margins) = (Margins::default(), Margins::default());
        let blocks = |pixels: i64| (pixels + block - 1) / block;
        for axis in 0..2 {
            let ([before, after], taps) = (margins[axis], filter[axis]);
            let size = before + sizes[axis] + after;
            let (outputs, own) = match ir.str_attr(op, "padding")? {
                "VALID" if size >= taps => ((size - taps) / block + 1, 0),
                "SAME" => (blocks(size), ((blocks(size) - 1) * block + taps - size).max(0) / 2),
                _ => return None,
            };
            // The zeros that fill up the first block are matched by zeros in the filter.
            let leading = blocks(before + own);
            let shift = leading * block - before - own;
            let span = blocks(shift + taps);
            filter_margins[axis] = [shift, span * block - shift - taps];
            input_margins[axis] = [leading, outputs + span - 1 - leading - sizes[axis] / block];
            require!(input_margins[axis][1] >= 0);
        }
        Some(Window { op, block, filter, input_margins, filter_margins })
    }

    fn rewrite(&self, ir: &mut Ir) -> Option<()> {
        let Window { op, block, filter: [height, width, inputs, outputs], .. } = *self;
        let [rows, columns] = self.filter_margins;
        let (height, width) = (rows[0] + height + rows[1], columns[0] + width + columns[1]);
        let (down, across) = (height / block, width / block);
        let in_blocks = [down, across, block * block * inputs, outputs];

        let (image, second) = (ir.operand(op, 0)?, ir.operand(op, 1)?);
        let b = &mut Builder::before(ir, op);
        let image = pad(b, image, [[0, 0], self.input_margins[0], self.input_margins[1], [0, 0]])?;
        let second = if b.is(op, FORWARD) {
            let filter = pad(b, second, [rows, columns, [0, 0], [0, 0]])?;
            regroup(b, filter, [down, block, across, block, inputs, outputs], in_blocks)
        } else {
            constant(b, Tensor::vector(in_blocks.map(|size| size as i32).to_vec()), Attrs::new())
        };
        ir.set_operand(op, 0, image);
        ir.set_operand(op, 1, second);
        ir.set_attr(op, "strides", vec![1i64; 4]);
        ir.set_attr(op, "padding", "VALID");
        ir.set_attr(op, "explicit_paddings", Vec::<Attr>::new());
        if ir.is(op, GRADIENT) {
            let gradient = ir.result(op)?;
            let (ty, uses) = (ir.ty(gradient), ir.uses(gradient).to_vec());
            ir.set_type(gradient, ty.with_shape(&in_blocks));
            let at = wrappers::place_after(ir, op);
            let b = &mut Builder::new(ir, at);
            let split = [down, across, block, block, inputs, outputs];
            let padded = regroup(b, gradient, split, [height, width, inputs, outputs]);
            let (size, begin) =
                (integers(b, &self.filter), integers(b, &[rows[0], columns[0], 0, 0]));
            let cut = b.emit_as(ty, OpState::of("tf.Slice", &[padded, begin, size]));
            uses.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), cut));
        }
        Some(())
    }
}

fn integers(b: &mut Builder, values: &[i64]) -> Value {
    constant(b, Tensor::vector(values.to_vec()), Attrs::new())
}

fn pad(b: &mut Builder, value: Value, margins: [[i64; 2]; 4]) -> Option<Value> {
    let sizes =
        b.shape(value)?.iter().zip(margins).map(|(size, [before, after])| before + size + after);
    let ty = b.ty(value).with_shape(&sizes.collect::<Vec<_>>());
    if ty == b.ty(value) {
        return Some(value);
    }
    let margins = constant(b, Tensor::from_vec(&[4, 2], margins.concat()), Attrs::new());
    Some(b.emit_as(ty, OpState::of("tf.Pad", &[value, margins])))
}

/// Views a filter as `split`, swaps the axes 1 and 2 of that, and views the result as `joined`.
fn regroup(b: &mut Builder, filter: Value, mut split: [i64; 6], joined: [i64; 4]) -> Value {
    let element = b.element(filter);
    let reshape = |b: &mut Builder, value, shape: &[i64]| {
        let sizes = integers(b, shape);
        b.emit_as(Type::tensor(shape, element), OpState::of("tf.Reshape", &[value, sizes]))
    };
    let parts = reshape(b, filter, &split);
    let order = constant(b, Tensor::vector(vec![0i32, 2, 1, 3, 4, 5]), Attrs::new());
    split.swap(1, 2);
    let swapped =
        b.emit_as(Type::tensor(&split, element), OpState::of("tf.Transpose", &[parts, order]));
    reshape(b, swapped, &joined)
}
