//! `tfl-prepare-composite-funcs-tf`: functions that say which op they stand for get it as a body.

mod addons;
mod custom_calls;
mod detector;
mod stablehlo;
mod text;

pub use custom_calls::LEGALIZE_CUSTOM_CALLS;
pub use detector::LEGALIZE_DETECTORS;
pub use stablehlo::LEGALIZE_STABLEHLO_COMPOSITES;

use tfmill_ir::{
    Attr, Attrs, Builder, Ir, Op, OpState, Result, Severity, Type, Value, View, ensure,
};
use tfmill_rewrite::{AnyPass, Pass, Run, options};

use tfmill_tfl as tfl;
use tfmill_tfl_escape::{DETECTOR, custom_op, options};

/// Every pass of this crate.
pub static PASSES: &[&dyn AnyPass] =
    &[&LEGALIZE_DETECTORS, &LEGALIZE_STABLEHLO_COMPOSITES, &PREPARE_COMPOSITES];

options! {
    pub struct PrepareCompositesOptions {
        /// Keep a body that computes its op, unless a builtin is sure to give the same results
        prefer_bodies: bool = false,
        /// Fuse the functions marked as tfl_fusable_op
        allow_custom_ops: bool = true,
        /// Fuse the functions of TensorFlow Text
        fuse_tftext: bool = false,
    }
}

pub static PREPARE_COMPOSITES: Pass<PrepareCompositesOptions> = Pass::on_module(
    "tfl-prepare-composite-funcs-tf",
    "Replaces the body of each function that implements a known op by that op",
    run,
);

const IMPLEMENTS: &str = "tf._implements";
/// By this attribute an author asks for a custom op of the function's name.
const FUSABLE: &str = "tfl_fusable_op";

#[derive(Clone, Copy)]
struct Policy {
    prefers_bodies: bool,
    allows_custom: bool,
    fuses_text: bool,
}

/// A function, and the op that it claims to be.
struct Claim {
    function: Op,
    name: String,
    attrs: Attrs,
    inputs: &'static [Type],
    outputs: &'static [Type],
}

/// The op that takes the place of a body.
enum Fused {
    Custom {
        code: String,
        options: Vec<u8>,
    },
    /// `operands` are positions among the function's arguments.
    Builtin {
        name: &'static str,
        operands: &'static [usize],
    },
}

fn run(ir: &mut Ir, module: Op, run: &mut Run<PrepareCompositesOptions>) -> Result {
    let policy = Policy {
        prefers_bodies: run.options.prefer_bodies,
        allows_custom: run.options.allow_custom_ops,
        fuses_text: run.options.fuse_tftext,
    };
    for claim in
        ir.descendants(module).iter().filter_map(|&op| Claim::of(ir, op)).collect::<Vec<_>>()
    {
        match claim.recognize(policy) {
            Ok(Some(fused)) => claim.fuse(ir, fused),
            Ok(None) => {}
            Err(fault) => {
                let (name, why) = (&claim.name, fault.message);
                let function = ir.symbol_name(claim.function).unwrap_or_default();
                // A detector's body only returns zeros, so converting that would be wrong.
                let is_stub = policy.prefers_bodies && claim.name == DETECTOR;
                let (severity, outcome) = match is_stub {
                    true => (Severity::Error, ""),
                    false => (Severity::Warning, "; its body is converted instead"),
                };
                let message =
                    format!("the function '{function}' stands for {name}, {why}{outcome}");
                let loc = ir.loc(claim.function).clone();
                run.report(tfmill_ir::Diagnostic { severity, loc, message });
            }
        }
    }
    Ok(())
}

impl Claim {
    fn of(ir: &Ir, function: Op) -> Option<Claim> {
        let (name, attrs) = match ir.attrs(function).get(IMPLEMENTS)? {
            Attr::Func(name, attrs) => (name.to_string(), Attrs::clone(attrs)),
            other => (other.as_str()?.to_string(), Attrs::new()),
        };
        let is_fused = |op| ir.dialect_name(op) == "tfl";
        tfmill_ir::require!(ir.is(function, "func.func") && !ir.children(function).any(is_fused));
        let (inputs, outputs) = ir.signature(function);
        Some(Claim { function, name, attrs, inputs, outputs })
    }

    /// An error completes the sentence "it stands for this op, ...".
    fn recognize(&self, policy: Policy) -> Result<Option<Fused>> {
        let Policy { prefers_bodies, allows_custom, fuses_text } = policy;
        let rank = |at: usize| self.inputs.get(at).and_then(|ty| ty.rank());
        let fused = match self.name.as_str() {
            DETECTOR => {
                self.expect_counts(3, 4)?;
                Fused::Custom { code: DETECTOR.into(), options: detector::options(&self.attrs)? }
            }
            _ if self.attrs.get(FUSABLE) == Some(&Attr::Bool(true)) => {
                ensure!(allows_custom, "a custom op, which needs --allow-custom-ops");
                let options = options::of_attrs(&self.attrs.filtered(|name| name != FUSABLE));
                Fused::Custom { code: self.name.clone(), options }
            }
            "embedding_matmul" if prefers_bodies && (rank(1) != Some(1) || rank(0) != Some(2)) => {
                return Ok(None);
            }
            "embedding_matmul" => {
                self.expect_counts(2, 1)?;
                Fused::Builtin { name: tfl::EmbeddingLookup::NAME, operands: &[1, 0] }
            }
            // The builtin takes one image, and its index vector may be longer than the body's.
            "non_max_suppression_padded_v2" if prefers_bodies => return Ok(None),
            "non_max_suppression_padded_v2" => {
                ensure!(self.inputs.len() >= 5, "but takes fewer than 5 arguments");
                self.expect_counts(self.inputs.len(), 2)?;
                ensure!(rank(0).is_none_or(|rank| rank == 2), "but its boxes come in batches");
                Fused::Builtin { name: tfl::NonMaxSuppressionV4::NAME, operands: &[0, 1, 2, 3, 4] }
            }
            "addons:MaxUnpooling2D" | "addons:DenseImageWarp" if prefers_bodies => return Ok(None),
            "addons:MaxUnpooling2D" => addons::max_unpooling(self)?,
            "addons:DenseImageWarp" => addons::dense_image_warp(self)?,
            name if name.starts_with("tftext:") && fuses_text => text::fused(self)?,
            name if name.starts_with("tftext:") => return Ok(None),
            _ => return Err("which tfmill does not know".into()),
        };
        Ok(Some(fused))
    }

    fn expect_counts(&self, inputs: usize, outputs: usize) -> Result {
        let found = (self.inputs.len(), self.outputs.len());
        ensure!(found.0 == inputs, "but takes {} arguments, not {inputs}", found.0);
        ensure!(found.1 == outputs, "but has {} results, not {outputs}", found.1);
        Ok(())
    }

    fn fuse(&self, ir: &mut Ir, fused: Fused) {
        let region = ir.regions(self.function)[0];
        ir.blocks(region).to_vec().into_iter().for_each(|block| ir.erase_block(block));
        let body = ir.new_block(self.inputs);
        ir.insert_block(region, 0, body);
        let (args, b) = (ir.args(body).to_vec(), &mut Builder::at_end(ir, body));
        let (results, name) = match &fused {
            Fused::Custom { code, options } => {
                (custom_op(b, code, options.clone(), &args, self.outputs), code.as_str())
            }
            Fused::Builtin { name, operands } => {
                let operands: Vec<Value> = operands.iter().map(|&at| args[at]).collect();
                let op = b.build(OpState::of(name, &operands).results(self.outputs));
                (b.results(op).to_vec(), name.trim_start_matches("tfl."))
            }
        };
        b.build(OpState::of("func.return", &results).results(&[]));
        if !self.attrs.contains(FUSABLE) && !self.name.starts_with("tftext:") {
            ir.set_attr(self.function, IMPLEMENTS, name);
        }
    }
}
