//! Sliding windows against their definition. The numbers are small and whole, so sums are exact.

use tfmill_tensor::{Matrix, Tensor};
use tfmill_vector_kernels::{Axis, Bounds, Filter, Finish, Taps, convolve, depthwise};

const BOUNDS: Bounds = Bounds(-40.0, 55.0);

struct Random(u64);

impl Random {
    fn pick(&mut self, choices: &[usize]) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    fn numbers(&mut self, count: usize) -> Vec<f32> {
        (0..count).map(|_| self.pick(&[0, 1, 2, 3, 4, 5, 6]) as f32 - 3.0).collect()
    }

    fn axis(&mut self) -> Axis {
        Axis {
            input: self.pick(&[0, 1, 3, 7, 8, 13, 20]),
            output: self.pick(&[1, 2, 3, 7, 9, 14]),
            taps: self.pick(&[1, 1, 2, 3, 3, 5]),
            stride: self.pick(&[1, 1, 2, 3]),
            dilation: self.pick(&[1, 1, 2]),
            before: self.pick(&[0, 0, 1, 2]),
            transposed: self.pick(&[0, 0, 0, 1]) == 1,
        }
    }

    /// With the input's pixels and the window's taps.
    fn taps(&mut self) -> (Taps, usize, usize) {
        let (batch, mut axes) = (self.pick(&[1, 2]), [self.axis(), self.axis()]);
        if self.pick(&[0, 0, 0, 1]) == 1 {
            axes = axes.map(|it| Axis { input: it.output, taps: 1, stride: 1, before: 0, ..it });
        }
        (
            Taps::new(batch, &axes),
            batch * axes[0].input * axes[1].input,
            axes[0].taps * axes[1].taps,
        )
    }
}

/// `product` gets an input pixel, a tap and an output channel.
fn expected(taps: &Taps, bias: &[f32], product: impl Fn(usize, usize, usize) -> f32) -> Vec<f32> {
    let element = |at: usize| {
        let (sources, channel) = (taps.of(at / bias.len()).enumerate(), at % bias.len());
        let products = sources.filter_map(|(tap, source)| Some(product(source?, tap, channel)));
        (bias[channel] + products.sum::<f32>()).clamp(BOUNDS.0, BOUNDS.1)
    };
    (0..taps.pixels() * bias.len()).map(element).collect()
}

#[test]
fn a_convolution_gives_its_sums() {
    for seed in 0..150 {
        let random = &mut Random(seed);
        let (taps, pixels, count) = random.taps();
        let (groups, depth) = (random.pick(&[1, 1, 2]), random.pick(&[1, 3, 4, 5, 12]));
        let width = random.pick(&[1, 6, 12, 16, 24, 37]);
        let (input, bias) =
            (random.numbers(pixels * groups * depth), random.numbers(groups * width));
        let weights = random.numbers(bias.len() * count * depth);
        let matrix = Tensor::from_vec(&[bias.len(), count * depth], weights.clone());
        let filter = Filter::new(&Matrix::new(&matrix, true).unwrap(), groups).unwrap();
        let product = |source: usize, tap: usize, channel: usize| {
            let x = &input[(source * groups + channel / width) * depth..][..depth];
            x.iter().zip(&weights[(channel * count + tap) * depth..]).map(|(x, w)| x * w).sum()
        };
        let found = convolve(&input, &taps, &filter, Finish { bias: &bias, bounds: BOUNDS });
        assert_eq!(found, expected(&taps, &bias, product), "seed {seed}");
    }
}

#[test]
fn a_depthwise_convolution_gives_its_sums() {
    for seed in 0..150 {
        let random = &mut Random(seed);
        let (taps, pixels, count) = random.taps();
        let channels = random.pick(&[1, 3, 4, 7, 16, 21, 32, 72, 190]);
        let [input, weights, bias] = [pixels, count, 1].map(|rows| random.numbers(rows * channels));
        let product = |source: usize, tap: usize, channel: usize| {
            input[source * channels + channel] * weights[tap * channels + channel]
        };
        let found = depthwise(&input, &taps, &weights, Finish { bias: &bias, bounds: BOUNDS });
        assert_eq!(found, expected(&taps, &bias, product), "seed {seed}");
    }
}

#[test]
fn clamping_keeps_nan() {
    let (finish, ones) = (Finish { bias: &[0.0; 20], bounds: BOUNDS }, [1.0; 20]);
    let found = depthwise(&[f32::NAN; 20], &Taps::new(1, &[]), &ones, finish);
    assert_eq!(found.iter().filter(|x| x.is_nan()).count(), 20);
}
