//! The geometry that convolutions and pools share, and the pools.

use tfmill_ir::{Attrs, Ir, Keyword, Op, OpState, Tensor, Value, View, require};
use tfmill_rewrite::{Rewriter, Rule, rules};
use tfmill_tfl::{self as tfl, ACTIVATION, Activation, Pad, PadV2, Padding, build};

pub(super) static POOLS: &[Rule] = rules![
    "tf.AvgPool" => |rw, op| pool(rw, op, tfl::AveragePool2d::NAME),
    "tf.MaxPool" => |rw, op| pool(rw, op, tfl::MaxPool2d::NAME),
];

/// How an op slides over its input. Lists have one entry for each spatial axis.
pub(crate) struct Window {
    pub channels_first: bool,
    pub strides: Vec<i32>,
    pub dilations: Vec<i32>,
    /// `Valid` if there are margins.
    pub padding: Padding,
    /// Explicit padding before and after each axis, in turn; empty if there is none.
    pub margins: Vec<i32>,
}

impl Window {
    /// `None` if the op also slides along the batch or the channels, which no builtin does.
    pub fn of(ir: &Ir, op: Op) -> Option<Window> {
        let channels_first = ir.str_attr(op, "data_format")?.starts_with("NC");
        let strides = spatial(&ir.get::<Vec<i32>>(op, "strides")?, 1, 1, channels_first)?;
        let dilations = match ir.get::<Vec<i32>>(op, "dilations") {
            Some(dilations) => spatial(&dilations, 1, 1, channels_first)?,
            None => vec![1; strides.len()],
        };
        let (padding, margins) = match ir.str_attr(op, "padding")? {
            "EXPLICIT" => (
                Padding::Valid,
                spatial(&ir.get::<Vec<i32>>(op, "explicit_paddings")?, 2, 0, channels_first)?,
            ),
            named => (Padding::parse(named)?, Vec::new()),
        };
        require!(
            dilations.len() == strides.len() && [0, 2 * strides.len()].contains(&margins.len())
        );
        Some(Window { channels_first, strides, dilations, padding, margins })
    }

    pub fn is_dilated(&self) -> bool {
        self.dilations.iter().any(|&dilation| dilation != 1)
    }

    /// The attributes that every windowed builtin has.
    pub fn attrs(&self) -> Attrs {
        let mut attrs =
            Attrs::new().with("padding", self.padding).with(ACTIVATION, Activation::None);
        attrs.extend(by_axis(["stride_d", "stride_h", "stride_w"], &self.strides));
        attrs
    }

    pub fn attrs_with_dilations(&self) -> Attrs {
        let mut attrs = self.attrs();
        attrs.extend(by_axis(
            ["dilation_d_factor", "dilation_h_factor", "dilation_w_factor"],
            &self.dilations,
        ));
        attrs
    }

    /// The input with its channels last and its margins filled with `fill`.
    pub fn enter(&self, rw: &mut Rewriter, mut input: Value, fill: f64) -> Option<Value> {
        let rank = self.strides.len() + 2;
        if self.channels_first {
            input = build::transpose(rw, input, &[vec![0], (2..rank).collect(), vec![1]].concat())?;
        }
        if self.margins.iter().all(|&margin| margin == 0) {
            return Some(input);
        }
        let amounts = [&[0, 0], &self.margins[..], &[0, 0]].concat();
        let padding = rw.constant_in("tfl", Tensor::from_vec(&[rank, 2], amounts));
        if fill == 0.0 {
            return Some(rw.emit(Pad { input, padding }));
        }
        let constant_values = super::scalar(rw, input, fill)?;
        Some(rw.emit(PadV2 { input, padding, constant_values }))
    }

    /// Builds `state`, and gives its result the layout and the type of the root's.
    pub fn leave(&self, rw: &mut Rewriter, state: OpState) -> Option<Value> {
        if !self.channels_first {
            return Some(rw.emit_as(rw.root_type(), state));
        }
        let rank = self.strides.len() + 2;
        let output = rw.emit_to(rw.root_type().element(), state);
        if let Some([batch, channels, spatial @ ..]) = rw.root_type().shape() {
            let ty = rw.root_type().with_shape(&[&[*batch], spatial, &[*channels]].concat());
            rw.set_type(output, ty);
        }
        build::transpose(rw, output, &[vec![0, rank - 1], (1..rank - 1).collect()].concat())
    }
}

/// The spatial part of a list with `width` entries for each axis, if the rest is all `neutral`.
fn spatial(list: &[i32], width: usize, neutral: i32, channels_first: bool) -> Option<Vec<i32>> {
    let count = list.len().checked_sub(2 * width)?;
    let start = if channels_first { 2 * width } else { width };
    let mut others = list[..start].iter().chain(&list[start + count..]);
    others.all(|&entry| entry == neutral).then(|| list[start..start + count].to_vec())
}

/// Pairs the last names with the values.
fn by_axis(names: [&'static str; 3], values: &[i32]) -> Attrs {
    names.into_iter().rev().zip(values.iter().rev().map(|&value| value.into())).collect()
}

fn pool(rw: &mut Rewriter, op: Op, builtin: &'static str) -> Option<Value> {
    let window = Window::of(rw, op)?;
    let [height, width] =
        spatial(&rw.get::<Vec<i32>>(op, "ksize")?, 1, 1, window.channels_first)?[..]
    else {
        return None;
    };
    let input = window.enter(rw, rw.operand(op, 0)?, f32::MIN.into())?;
    let state = OpState::of(builtin, &[input]).attrs(window.attrs());
    window.leave(rw, state.attr("filter_height", height).attr("filter_width", width))
}
