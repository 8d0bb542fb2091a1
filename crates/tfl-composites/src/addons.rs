//! The layers of TensorFlow Addons for which LiteRT has optional kernels.

use tfmill_ir::{Result, Type, bail, ensure};

use super::{Claim, Fused};

/// The kernel reads its options as the runtime's C struct for pooling, of ten 32-bit fields.
const POOLING_FIELDS: usize = 10;

pub(super) fn max_unpooling(claim: &Claim) -> Result<Fused> {
    claim.expect_counts(2, 1)?;
    let pair = |name: &str| -> Result<[i32; 2]> {
        let sizes = claim.attrs.get(name).and_then(|sizes| sizes.get::<Vec<i32>>());
        match sizes.as_deref() {
            Some(&[height, width]) => Ok([width, height]),
            _ => bail!("but its '{name}' is not two integers"),
        }
    };
    let padding = match claim.attrs.get("padding").and_then(|padding| padding.as_str()) {
        Some("SAME") => 1,
        Some("VALID") => 2,
        _ => bail!("but its 'padding' is neither SAME nor VALID"),
    };
    let mut fields = [&[padding][..], &pair("strides")?, &pair("pool_size")?].concat();
    fields.resize(POOLING_FIELDS, 0);
    let options = fields.into_iter().flat_map(i32::to_le_bytes).collect();
    Ok(Fused::Custom { code: "MaxUnpooling2D".into(), options })
}

pub(super) fn dense_image_warp(claim: &Claim) -> Result<Fused> {
    claim.expect_counts(2, 1)?;
    for ty in claim.inputs.iter().chain(claim.outputs) {
        let fits = ty.rank() == Some(4) && ty.element() == Type::F32;
        ensure!(fits, "which takes and gives floats of rank 4, not {ty}");
    }
    Ok(Fused::Custom { code: "DenseImageWarp".into(), options: Vec::new() })
}
