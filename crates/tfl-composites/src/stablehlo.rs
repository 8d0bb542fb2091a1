//! The `stablehlo.composite`s for which LiteRT's generative AI ops have a kernel.

use tfmill_ir::{Attrs, Builder, Ir, Op, Result, ensure};
use tfmill_rewrite::Pass;

use tfmill_tfl_escape::{custom_op, options};

pub static LEGALIZE_STABLEHLO_COMPOSITES: Pass = Pass::on_functions(
    "stablehlo-composite-legalize-tfl-custom",
    "Turns the composites that LiteRT has a custom kernel for into custom ops",
    |ir, function, _| legalize(ir, function),
);

const CACHE_UPDATE: &str = "odml.update_kv_cache";

const CUSTOM_OPS: [&str; 5] = [
    CACHE_UPDATE,
    "odml.detector",
    "odml.quantize_and_dequantize",
    "odml.scaled_dot_product_attention",
    "odml.update_external_kv_cache",
];

fn legalize(ir: &mut Ir, function: Op) -> Result {
    let code = |op| CUSTOM_OPS.into_iter().find(|&code| ir.str_attr(op, "name") == Some(code));
    let composites = ir.find_all(function, "stablehlo.composite").into_iter();
    let composites: Vec<_> = composites.filter_map(|op| Some((op, code(op)?))).collect();
    let layer_count = composites.iter().filter(|entry| entry.1 == CACHE_UPDATE).count();
    let mut layer = 0usize;
    for (op, code) in composites {
        let mut attrs: Attrs = ir.get(op, "composite_attributes").unwrap_or_default();
        let (mut operands, types) = (ir.operands(op).to_vec(), ir.result_types(op));
        if code == CACHE_UPDATE {
            // The kernel keeps the caches of all layers itself.
            ensure!(operands.len() > 2, "has a cache update that lacks its caches");
            operands.drain(..2);
            attrs = attrs.with("layer_index", layer).with("num_layers", layer_count);
            layer += 1;
        }
        let options = options::of_attrs(&attrs);
        let results = custom_op(&mut Builder::before(ir, op), code, options, &operands, &types);
        ir.replace(op, &results);
    }
    Ok(())
}
