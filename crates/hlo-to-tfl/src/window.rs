//! The windows of an image, as builtins state them.

use tfmill_hlo::window::Axis;
use tfmill_ir::{Builder, Tensor, Value, require};
use tfmill_kernels::window::{self, Window};
use tfmill_tfl::{Pad, Padding};

/// The keyword that gives this padding along axes of these sizes.
pub fn keyword(axes: &[Axis; 2], sizes: &[i64]) -> Option<Padding> {
    let is_same = |(axis, &input): (&Axis, &i64)| {
        let Axis { size, stride, dilation, .. } = *axis;
        let window = Window { size, stride, dilation, padding: window::Padding::Same };
        window.margins(input) == Some(axis.padding)
    };
    if axes.iter().all(|axis| axis.padding == (0, 0)) {
        return Some(Padding::Valid);
    }
    axes.iter().zip(sizes).all(is_same).then_some(Padding::Same)
}

/// The amounts before and after each axis, as the padding builtins take them.
pub fn margins(amounts: &[(i64, i64)]) -> Option<Tensor> {
    let flat = amounts.iter().flat_map(|&(low, high)| [low, high]);
    let flat: Vec<i32> = flat.map(|it| i32::try_from(it).ok()).collect::<Option<_>>()?;
    require!(flat.iter().all(|&amount| amount >= 0));
    Some(Tensor::from_vec(&[amounts.len(), 2], flat))
}

/// An NHWC image with zeros around it. `constant` makes the amounts.
pub fn padded(
    b: &mut Builder,
    input: Value,
    axes: &[Axis; 2],
    constant: fn(&mut Builder, Tensor) -> Value,
) -> Option<Value> {
    let padding = constant(b, margins(&[(0, 0), axes[0].padding, axes[1].padding, (0, 0)])?);
    Some(b.emit_to(b.element(input), Pad { input, padding }))
}
