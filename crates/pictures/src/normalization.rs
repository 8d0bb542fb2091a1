//! How pixels become inputs.

use std::fmt;
use std::str::FromStr;
use tfmill_tensor::Tensor;

/// How pixels from 0 to 255 become a model's input: `(pixel - mean) / std`.
///
/// It parses from `MEAN,STD`, or from a mean for each channel and then a deviation for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalization {
    mean: Vec<f32>,
    std: Vec<f32>,
}

impl Normalization {
    /// Each has one value, or one for each channel.
    pub fn new(mean: &[f32], std: &[f32]) -> Result<Normalization, String> {
        let count = mean.len().max(std.len());
        if [mean, std].iter().any(|it| it.len() != 1 && (it.len() != count || count == 0)) {
            return Err(format!("{} means do not go with {} deviations", mean.len(), std.len()));
        }
        if !mean.iter().all(|it| it.is_finite()) || !std.iter().all(|it| it.is_normal()) {
            return Err("the numbers must be finite, and no deviation may be 0".into());
        }
        let is_uniform = [mean, std].iter().all(|side| side.iter().all(|it| *it == side[0]));
        let each = |side: &[f32]| {
            side.iter().copied().cycle().take(if is_uniform { 1 } else { count }).collect()
        };
        Ok(Normalization { mean: each(mean), std: each(std) })
    }

    /// One value, or one for each channel.
    pub fn mean(&self) -> &[f32] {
        &self.mean
    }

    /// As many values as there are means.
    pub fn std(&self) -> &[f32] {
        &self.std
    }

    /// Refuses values for another number of channels.
    pub fn check_channels(&self, channels: usize) -> Result<(), String> {
        match self.mean.len() {
            count if count == 1 || count == channels => Ok(()),
            count => Err(format!(
                "--normalize has values for {count} channels, and the input has {channels}"
            )),
        }
    }

    /// Whether it seems meant for pixels from 0 to 1, as PyTorch's recipes are.
    pub fn is_for_fractions(&self) -> bool {
        self.mean.iter().chain(&self.std).all(|it| it.abs() < 1.0)
    }

    /// The channels of `pixels` come last.
    #[doc(hidden)]
    pub fn apply(&self, pixels: &Tensor) -> Tensor {
        let channels = self.mean.iter().zip(&self.std).cycle();
        let input = |(pixel, (mean, std))| (f32::from(pixel) - mean) / std;
        let inputs = pixels.to_vec::<u8>().into_iter().zip(channels).map(input);
        Tensor::from_vec(pixels.shape(), inputs.collect::<Vec<f32>>())
    }
}

impl FromStr for Normalization {
    type Err = String;

    fn from_str(text: &str) -> Result<Normalization, String> {
        let numbers: Option<Vec<f32>> = text.split(',').map(|it| it.trim().parse().ok()).collect();
        match numbers.filter(|it| it.len() % 2 == 0) {
            Some(all) => Normalization::new(&all[..all.len() / 2], &all[all.len() / 2..]),
            None => Err(
                "expected MEAN,STD such as 127.5,127.5, or three means and then three deviations"
                    .into(),
            ),
        }
    }
}

impl fmt::Display for Normalization {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let numbers: Vec<_> = self.mean.iter().chain(&self.std).map(f32::to_string).collect();
        f.write_str(&numbers.join(","))
    }
}
