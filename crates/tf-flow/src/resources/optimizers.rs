//! The steps of TensorFlow's optimizers, as formulas.

use super::decompose::{Done, assign, read, update};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub(super) const RULES: &[Rule] = formulas![
    "tf.ResourceApplyGradientDescent" => |op| update(op, |var, [rate, grad]| var - grad * rate),
    "tf.ResourceApplyProximalGradientDescent" => |op| {
        update(op, |var, [rate, l1, l2, grad]| shrink(var - grad * rate, rate, l1, l2))
    },
    "tf.ResourceApplyMomentum" => momentum,
    "tf.ResourceApplyKerasMomentum" => keras_momentum,
    "tf.ResourceApplyAdagrad" | "tf.ResourceApplyAdagradV2" => adagrad,
    "tf.ResourceApplyProximalAdagrad" => proximal_adagrad,
    "tf.ResourceApplyAdadelta" => adadelta,
    "tf.ResourceApplyAdam" => adam,
    "tf.ResourceApplyAdamWithAmsgrad" => amsgrad,
    "tf.ResourceApplyAdaMax" => adamax,
    "tf.ResourceApplyRMSProp" => rms_prop,
    "tf.ResourceApplyCenteredRMSProp" => centered_rms_prop,
    "tf.ResourceApplyFtrl" | "tf.ResourceApplyFtrlV2" => ftrl,
];

fn square(x: Expr) -> Expr {
    x.apply("tf.Square", &[])
}

fn momentum(op: Site) -> Done {
    let [var, slot, rate, grad, momentum] = op.inputs()?;
    let velocity = read(slot, grad.ty()) * momentum + grad;
    assign(&[(slot, velocity)]);
    let step = match op.flag("use_nesterov") {
        true => grad * rate + velocity * (momentum * rate),
        false => velocity * rate,
    };
    assign(&[(var, read(var, grad.ty()) - step)])
}

fn keras_momentum(op: Site) -> Done {
    let [var, slot, rate, grad, momentum] = op.inputs()?;
    let (kept, descent) = (read(slot, grad.ty()) * momentum, grad * rate);
    let velocity = kept - descent;
    assign(&[(slot, velocity)]);
    let step = if op.flag("use_nesterov") { velocity * momentum - descent } else { velocity };
    assign(&[(var, read(var, grad.ty()) + step)])
}

fn adagrad(op: Site) -> Done {
    let [var, slot, rate, ref epsilon @ .., grad] = op.operands()[..] else { return None };
    let old = read(slot, grad.ty());
    let sum = if op.flag("update_slots") { old + grad * grad } else { old };
    let step = rate * grad / epsilon.iter().fold(sum.sqrt(), |root, &epsilon| root + epsilon);
    assign(&[(var, read(var, grad.ty()) - step), (slot, sum)])
}

/// Applies L1 and L2 regularization to a variable that has taken its step.
fn shrink<'g>(moved: Expr<'g>, rate: Expr<'g>, l1: Expr<'g>, l2: Expr<'g>) -> Expr<'g> {
    let clipped = moved.sign() * (moved.abs() - rate * l1).max(0.0);
    l1.greater(0.0).select(clipped, moved) / l2.scalar(1.0).apply("tf.Add", &[rate * l2])
}

fn proximal_adagrad(op: Site) -> Done {
    let [var, slot, rate, l1, l2, grad] = op.inputs()?;
    let sum = read(slot, grad.ty()) + square(grad);
    let rate = rate * sum.rsqrt();
    assign(&[(var, shrink(read(var, grad.ty()) - grad * rate, rate, l1, l2)), (slot, sum)])
}

/// The next value of the moving average in `slot`.
fn average<'g>(slot: Expr<'g>, decay: Expr<'g>, sample: impl FnOnce() -> Expr<'g>) -> Expr<'g> {
    decay * read(slot, decay.ty()) + (1.0 - decay) * sample()
}

fn adadelta(op: Site) -> Done {
    let [var, grads_slot, steps_slot, rate, rho, epsilon, grad] = op.inputs()?;
    let grads = average(grads_slot, rho, || square(grad));
    let step = (read(steps_slot, grad.ty()) + epsilon).sqrt() * (grads + epsilon).rsqrt() * grad;
    let steps = average(steps_slot, rho, || square(step));
    assign(&[(var, read(var, grad.ty()) - step * rate), (grads_slot, grads), (steps_slot, steps)])
}

fn adam(op: Site) -> Done {
    let [var, m_slot, v_slot, power1, power2, rate, beta1, beta2, epsilon, grad] = op.inputs()?;
    let rate = rate * ((1.0 - power2).sqrt() / (1.0 - power1));
    let (m, v) = (average(m_slot, beta1, || grad), average(v_slot, beta2, || square(grad)));
    let direction = if op.flag("use_nesterov") { m * beta1 + (1.0 - beta1) * grad } else { m };
    let step = rate * direction / (v.sqrt() + epsilon);
    assign(&[(var, read(var, grad.ty()) - step), (m_slot, m), (v_slot, v)])
}

fn amsgrad(op: Site) -> Done {
    let [var, m_slot, v_slot, peak_slot, power1, power2, rate, beta1, beta2, epsilon, grad] =
        op.inputs()?;
    let rate = rate * ((1.0 - power2).sqrt() / (1.0 - power1));
    let (m, v) = (average(m_slot, beta1, || grad), average(v_slot, beta2, || square(grad)));
    let peak = read(peak_slot, grad.ty()).max(v);
    let step = rate * m / (peak.sqrt() + epsilon);
    assign(&[(var, read(var, grad.ty()) - step), (m_slot, m), (v_slot, v), (peak_slot, peak)])
}

fn adamax(op: Site) -> Done {
    let [var, m_slot, v_slot, power1, rate, beta1, beta2, epsilon, grad] = op.inputs()?;
    let m = average(m_slot, beta1, || grad);
    let v = (beta2 * read(v_slot, grad.ty())).max(grad.abs());
    let step = rate / (1.0 - power1) * (m / (v + epsilon));
    assign(&[(var, read(var, grad.ty()) - step), (m_slot, m), (v_slot, v)])
}

fn rms_prop(op: Site) -> Done {
    let [var, ms_slot, step_slot, rate, rho, momentum, epsilon, grad] = op.inputs()?;
    let ms = read(ms_slot, grad.ty()) * rho + square(grad) * (1.0 - rho);
    assign(&[(ms_slot, ms)]);
    let step = momentum * read(step_slot, grad.ty()) + rate * grad / (ms + epsilon).sqrt();
    assign(&[(step_slot, step)]);
    assign(&[(var, read(var, grad.ty()) - step)])
}

fn centered_rms_prop(op: Site) -> Done {
    let [var, mean_slot, ms_slot, step_slot, rate, rho, momentum, epsilon, grad] = op.inputs()?;
    let ms = grad * grad * (1.0 - rho) + read(ms_slot, grad.ty()) * rho;
    assign(&[(ms_slot, ms)]);
    let mean = grad * (1.0 - rho) + read(mean_slot, grad.ty()) * rho;
    assign(&[(mean_slot, mean)]);
    let step =
        momentum * read(step_slot, grad.ty()) + rate * grad / (ms - square(mean) + epsilon).sqrt();
    assign(&[(step_slot, step)]);
    assign(&[(var, read(var, grad.ty()) - step)])
}

fn ftrl(op: Site) -> Done {
    let [var_slot, sum_slot, linear_slot, grad, rate, l1, l2, ref shrinkage @ .., power] =
        op.operands()[..]
    else {
        return None;
    };
    let [var, old_sum, linear] =
        [var_slot, sum_slot, linear_slot].map(|slot| read(slot, grad.ty()));
    let sum = old_sum + square(grad);
    let pull = shrinkage.iter().fold(grad, |grad, &shrinkage| grad + 2.0 * shrinkage * var);
    let scale = sum.pow(-power);
    let growth = scale - old_sum.pow(-power);
    let (linear, l1, quadratic) = match op.flag("multiply_linear_by_lr") {
        true => (linear + pull * rate - growth * var, l1 * rate, scale + 2.0 * l2 * rate),
        false => (linear + pull - growth / rate * var, l1, scale / rate + 2.0 * l2),
    };
    let var =
        linear.abs().greater(l1).select((linear.sign() * l1 - linear) / quadratic, l1.scalar(0.0));
    assign(&[(var_slot, var), (sum_slot, sum), (linear_slot, linear)])
}
