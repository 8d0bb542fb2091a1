//! Passes that arrange, annotate or show a module without changing what it computes.

mod datasets;
mod dialects;
mod passthrough;

pub use datasets::DATA_OPTIMIZATION;
pub use dialects::{GROUP_BY_DIALECT, ORDER_BY_DIALECT};
pub use passthrough::MATERIALIZE_PASSTHROUGH_OPS;

use tfmill_ir::{Attr, Attrs, Ir, Op, Result, Traits};
use tfmill_rewrite::{AnyPass, Pass};
use tfmill_text::PrintOptions;
use tfmill_tf::saved_model;

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &DATA_OPTIMIZATION,
    &GROUP_BY_DIALECT,
    &MATERIALIZE_PASSTHROUGH_OPS,
    &ORDER_BY_DIALECT,
    &PRINT,
    &STRIP_NOINLINE,
    &STRIP_SAVED_MODEL_METADATA,
    &STRIP_TF_ATTRIBUTES,
];

pub static PRINT: Pass = Pass::on_module(
    "tf-print",
    "Shows the module, as it is at this point, in a remark",
    |ir, module, run| {
        run.report(ir.remark(module, tfmill_text::print(ir, module, PrintOptions::default())));
        Ok(())
    },
);

pub static STRIP_NOINLINE: Pass = Pass::on_module(
    "tf-strip-noinline-attribute",
    "Lets the inliner into the functions that are marked tf._noinline",
    |ir, module, _| strip(ir, module, |name, _| name == "tf._noinline"),
);

pub static STRIP_SAVED_MODEL_METADATA: Pass = Pass::on_module(
    "tf-strip-saved-module-metadata",
    "Removes the tf_saved_model attributes of the module and its functions",
    |ir, module, _| {
        if let Some(op) = saved_model::session_initializer(ir, module) {
            return Err(ir.error(op, "must become a function first, or nothing would run it"));
        }
        strip(ir, module, |name, _| name.starts_with("tf_saved_model."))
    },
);

pub static STRIP_TF_ATTRIBUTES: Pass = Pass::on_module(
    "tf-strip-tf-attributes",
    "Removes from the module and its functions the attributes that only TensorFlow understands",
    |ir, module, _| {
        strip(ir, module, |name, value| name.starts_with("tf.") || is_tensorflows(value))
    },
);

fn is_tensorflows(value: &Attr) -> bool {
    match value {
        Attr::Shape(_) | Attr::Func(..) => true,
        Attr::Opaque(text, _) => text.starts_with("#tf_type"),
        Attr::Array(items) => items.iter().any(is_tensorflows),
        _ => false,
    }
}

/// Removes attributes from the module, from its functions, and from their arguments and results.
fn strip(ir: &mut Ir, module: Op, is_unwanted: fn(&str, &Attr) -> bool) -> Result {
    let stripped = |attrs: &Attrs| -> Attrs {
        attrs.clone().into_iter().filter(|(name, value)| !is_unwanted(name, value)).collect()
    };
    for op in ir.functions(module).into_iter().chain([module]) {
        ir.edit_attrs(op, |attrs| *attrs = stripped(attrs));
        let (inputs, results) =
            if ir.has(op, Traits::FUNCTION) { ir.signature(op) } else { continue };
        (0..inputs.len()).for_each(|i| ir.set_arg_attrs(op, i, stripped(ir.arg_attrs(op, i))));
        (0..results.len())
            .for_each(|i| ir.set_result_attrs(op, i, stripped(ir.result_attrs(op, i))));
    }
    Ok(())
}
