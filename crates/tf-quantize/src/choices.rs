//! The options that several passes share.

use tfmill_ir::{Builder, Ir, Op};
use tfmill_rewrite::{OptionValue, choices};

/// What becomes of a layer's input. Its weights are bytes in any case.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// It is rounded onto a grid that calibration or training has chosen.
    Static,
    /// It is rounded onto a grid that each run chooses.
    Dynamic,
    /// It stays in float, and the weights are widened.
    WeightOnly,
}

choices!(Method { "ptq" => Static, "drq" => Dynamic, "weight_only" => WeightOnly });

/// On a layer: the method that a plan has chosen for it.
const PLANNED: &str = "_tf_quant_method";

impl Method {
    pub fn plan_for(self, b: &mut Builder, layer: Op) {
        b.set_attr(layer, PLANNED, self.show());
    }

    pub fn planned_for(ir: &Ir, layer: Op) -> Option<Method> {
        Method::parse(ir.str_attr(layer, PLANNED)?).ok()
    }
}

/// What is to run the result.
#[derive(Clone, Copy, PartialEq)]
pub enum Opset {
    Tf,
    Xla,
}

choices!(Opset { "TF" => Tf, "XLA" => Xla });
