//! Moving each spot into the entry function of a `tf.XlaCallModule`.

use crate::method::{METHOD, Method};
use crate::modules::ORIGINAL_ENTRY;
use crate::spot::Spot;
use tfmill_hlo_io::call_module::{self, FROM_MODULE};
use tfmill_ir::{Attr, Ir, Op, Result, require};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf_quantize::lift::{Outline, lift_all};

options! {
    pub struct LiftOptions {
        /// How the spots are to be quantized, such as weight_only_ptq
        method: String = String::new(),
        /// Give the method only to the spots with one of these in their names
        spots: Vec<String> = Vec::new(),
    }
}

impl LiftOptions {
    /// Integers for the spots that hold weights. A sum by itself gains little, and may add a mask.
    pub fn for_layers(&mut self) {
        self.method = "static_range_ptq { }".into();
        self.spots = ["conv", "dot_general", "gather"].map(String::from).into();
    }
}

pub static LIFT_SPOTS: Pass<LiftOptions> = Pass::on_module(
    "tf-stablehlo-lift-quantizable-spots-as-functions",
    "Moves each StableHLO layer, with its bias and activation, into an XlaCallModule",
    lift,
);

fn lift(ir: &mut Ir, module: Op, run: &mut Run<LiftOptions>) -> Result {
    let (LiftOptions { method, spots }, first_new) = (&run.options, ir.op_capacity());
    Method::parse(method)?;
    lift_all(ir, module, outline, |ir, function, operands, results| {
        ir.set_attr(function.op, FROM_MODULE, Attr::Unit);
        call_module::call(function.name, operands, results).attr(ORIGINAL_ENTRY, function.name)
    });
    for call in ir.find_all(module, "tf.XlaCallModule") {
        let name = ir.str_attr(call, ORIGINAL_ENTRY).unwrap_or_default();
        let is_chosen = spots.is_empty() || spots.iter().any(|part| name.contains(part));
        if call.index() >= first_new && is_chosen && !method.is_empty() {
            ir.set_attr(call, METHOD, method.as_str());
        }
    }
    Ok(())
}

fn outline(ir: &mut Ir, last: Op) -> Option<Outline> {
    // The bodies of StableHLO's ops cannot hold TensorFlow's.
    require!(ir.parent(last) == ir.enclosing_function(last));
    let spot = Spot::ending_at(ir, last)?;
    require!(
        !ir.is(spot.layer, "stablehlo.gather")
            || ir.const_tensor(ir.operand(spot.layer, 0)?).is_some()
    );
    Some(Outline { name: spot.name(ir), inputs: spot.inputs() })
}
