//! Assets become constant paths.

use std::path::{Path, PathBuf};

use tfmill_ir::{Builder, DType, Ir, Op, Result, Scalar, Tensor, Value};
use tfmill_rewrite::{Pass, options};
use tfmill_tf::saved_model::bound_input;

options! {
    pub struct AssetOptions {
        /// The folder that the paths start from
        saved_model_dir: PathBuf = PathBuf::new(),
    }
}

pub static ASSET_SINKING: Pass<AssetOptions> = Pass::on_module(
    "tf-saved-model-asset-sinking",
    "Replaces each asset by a constant that holds its path",
    |ir, module, run| {
        sink(ir, module, &run.options.saved_model_dir, &[], |_, _| true)?;
        let assets: Vec<Op> = ir.children(module).filter(|&op| is_asset(ir, op)).collect();
        assets.into_iter().for_each(|asset| ir.erase(asset));
        Ok(())
    },
);

pub(super) static FREEZE_ASSETS: Pass<AssetOptions> = Pass::on_module(
    "tf-saved-model-freeze-assets",
    "Replaces the assets that only fill tables by constants that hold their paths",
    |ir, module, run| {
        let fills_tables =
            |ir: &Ir, path| ir.users(path).all(|op| ir.is(op, "tf.InitializeTableFromTextFileV2"));
        sink(ir, module, &run.options.saved_model_dir, &[1], fills_tables)
    },
);

fn is_asset(ir: &Ir, op: Op) -> bool {
    ir.is(op, "tf_saved_model.asset")
}

/// Replaces the bound inputs that `accepts` by constants of the given shape.
fn sink(
    ir: &mut Ir,
    module: Op,
    folder: &Path,
    shape: &[usize],
    accepts: fn(&Ir, Value) -> bool,
) -> Result {
    for function in ir.functions(module) {
        let Some(body) = ir.body(function) else { continue };
        let mut keep = Vec::new();
        for (index, arg) in ir.args(body).to_vec().into_iter().enumerate() {
            let asset =
                bound_input(ir, function, index).filter(|&op| is_asset(ir, op) && accepts(ir, arg));
            keep.push(asset.is_none());
            let Some(filename) = asset.and_then(|asset| ir.str_attr(asset, "filename")) else {
                continue;
            };
            let path = folder.join(filename).into_os_string().into_encoded_bytes();
            let path = Tensor::splat(DType::String, shape, Scalar::String(path.into()))
                .map_err(|error| error.to_string())?;
            let constant = Builder::at_start(ir, body).constant_in("tf", path);
            ir.replace_uses(arg, constant);
        }
        if keep.contains(&false) {
            ir.retain_function_args(function, |index| keep[index]);
        }
    }
    Ok(())
}
