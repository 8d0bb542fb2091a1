//! The passes that lift spots. Each marks the calls that are worth quantizing.

use crate::choices::{Method, Opset};
use crate::lift::{Finder, Outline, lift_all};
use crate::observe::Unit;
use crate::spot::{self, ATTR_MAP, DEPTHWISE, Lifted, QUANT_TRAIT, Spot, constant_behind};
use rustc_hash::FxHashSet;
use tfmill_ir::{Ir, Op, require};
use tfmill_rewrite::{Pass, options};

options! {
    pub struct LiftOptions {
        /// For XLA, unmark the calls that it would not run faster
        target_opset: Opset = Opset::Tf,
        /// Lift only the layers that a plan has chosen this method for
        only_planned: bool = false,
    }
}

pub static LIFT_SPOTS: Pass<LiftOptions> = Pass::on_module(
    "quant-lift-quantizable-spots-as-functions",
    "Moves each layer, with its bias and activation, into a composite function",
    |ir, module, run| {
        let find: Finder = match run.options.only_planned {
            true => |ir, last| planned(ir, last, Method::Static),
            false => with_followers,
        };
        let is_for_xla = run.options.target_opset == Opset::Xla;
        lift(ir, module, find, |ir, lifted| !is_for_xla || suits_xla(ir, lifted));
        Ok(())
    },
);

options! {
    pub struct LiftAloneOptions {
        /// drq or weight_only
        quantization_method: Method = Method::Dynamic,
        /// No effect: both take the same layers
        target_opset: Opset = Opset::Tf,
        /// Unmark the calls with fewer weights
        min_num_elements_for_weights: usize = 0,
        /// Lift only the layers that a plan has chosen drq for
        only_planned: bool = false,
    }
}

pub static LIFT_LAYERS: Pass<LiftAloneOptions> = Pass::on_module(
    "quant-lift-quantizable-spots-as-functions-drq",
    "Moves each layer with constant weights into a composite function, without its bias",
    |ir, module, run| {
        let options = &run.options;
        if options.only_planned {
            lift(ir, module, |ir, last| planned(ir, last, Method::Dynamic), |_, _| true);
            return Ok(());
        }
        lift(ir, module, alone, |ir, lifted| {
            let count = constant_behind(ir, lifted.weights(ir)).map_or(0, |it| it.len());
            // Without a plan, these two are held to be too sensitive to the rounding of inputs.
            let is_sensitive = matches!(lifted.spot.layer.op, "tf.Conv3D" | "tf.BatchMatMulV2");
            count >= options.min_num_elements_for_weights
                && (options.quantization_method == Method::WeightOnly || !is_sensitive)
        });
        Ok(())
    },
);

fn lift(ir: &mut Ir, module: Op, find: Finder, is_worth_it: impl Fn(&Ir, Lifted) -> bool) {
    let older: FxHashSet<Op> = ir.find_all(module, "tf.PartitionedCall").into_iter().collect();
    lift_all(ir, module, find, |_, function, operands, results| {
        spot::call(function.name, operands).results(results)
    });
    for call in ir.find_all(module, "tf.PartitionedCall") {
        let Some(lifted) = Lifted::of(ir, call).filter(|_| !older.contains(&call)) else {
            continue;
        };
        if Unit::of(ir.loc(lifted.layer)).is_some() {
            ir.set_loc(call, ir.loc(lifted.layer).clone());
        }
        if !is_worth_it(ir, lifted) {
            ir.remove_attr(call, QUANT_TRAIT);
            ir.remove_attr(lifted.layer, ATTR_MAP);
        }
    }
}

fn with_followers(ir: &mut Ir, last: Op) -> Option<Outline> {
    let (spot, ops) = Spot::ending_at(ir, last)?;
    let (&layer, followers) = ops.split_first()?;
    let extras = followers.iter().rev().filter(|&&op| ir.operands(op).len() > 1).map(|&op| (op, 1));
    let inputs = (0..spot.layer.count).map(|index| (layer, index)).chain(extras).collect();
    ir.set_attr(layer, ATTR_MAP, spot.layer.attr_map());
    Some(Outline { name: spot.name(), inputs })
}

fn alone(ir: &mut Ir, op: Op) -> Option<Outline> {
    let layer = spot::Layer::of(ir, op).filter(|it| it.op != "tf.Einsum")?;
    constant_behind(ir, ir.operand(op, layer.weights)?)?;
    with_followers(ir, op)
}

fn planned(ir: &mut Ir, last: Op, method: Method) -> Option<Outline> {
    let layer = Spot::ending_at(ir, last)?.1[0];
    require!(Method::planned_for(ir, layer) == Some(method));
    if method == Method::Static { with_followers(ir, last) } else { alone(ir, last) }
}

/// A depthwise layer has too few products for bytes to pay. The share of the zero point takes
/// constant weights, and the number of groups known channels.
fn suits_xla(ir: &Ir, lifted: Lifted) -> bool {
    let layer = lifted.spot.layer;
    let has_weights = constant_behind(ir, lifted.weights(ir)).is_some();
    let has_channels = ir.ty(lifted.input(ir)).dim(-1).is_some();
    layer.op != DEPTHWISE && (!layer.is_convolution() || (has_weights && has_channels))
}
