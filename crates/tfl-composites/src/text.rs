//! The functions of TensorFlow Text for which LiteRT has optional kernels.

use tfmill_ir::{Result, Type, bail, ensure};
use tfmill_tflite_files::flex::Flex;
use tfmill_tflite_io::flex::value;

use super::{Claim, Fused};

pub(super) fn fused(claim: &Claim) -> Result<Fused> {
    let Some(text) = claim.inputs.first().filter(|ty| ty.element() == Type::string()) else {
        bail!("but takes no strings");
    };
    let options = match claim.name.trim_start_matches("tftext:") {
        "WhitespaceTokenizer" => {
            let Some(rank) = text.rank() else { bail!("but the rank of its input is not known") };
            // The tokens, then where they split along each axis.
            claim.expect_counts(1, 1 + rank)?;
            Vec::new()
        }
        "Ngrams" => {
            claim.expect_counts(claim.inputs.len(), claim.inputs.len())?;
            options(claim, &["width", "string_separator", "axis", "reduction_type"])?
        }
        _ => bail!("which tfmill does not know"),
    };
    Ok(Fused::Custom { code: claim.name.clone(), options })
}

fn options(claim: &Claim, names: &[&str]) -> Result<Vec<u8>> {
    let entry = |&name: &&str| Some((name.to_string(), value(claim.attrs.get(name)?)?));
    let entries: Vec<_> = names.iter().filter_map(entry).collect();
    ensure!(entries.len() == names.len(), "but lacks one of {}", names.join(", "));
    Ok(Flex::Map(entries).encode())
}
