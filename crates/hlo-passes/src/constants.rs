//! Arithmetic on constants that are broadcast, done ahead of the run.

use crate::build::{DIALECT, HloExpr, list};
use crate::source;
use tfmill_hlo::attrs::ints;
use tfmill_hlo::dimensions::{Convolution, inverse};
use tfmill_ir::{Op, Tensor, Value, require};
use tfmill_rewrite::{Greedy, Pass, Rewriter, Rule, rules};
use tfmill_tensor::BinaryOp;
use tfmill_tf::expr::{Expr, Site};

pub static FOLD_BROADCASTS: Pass = Pass::on_functions(
    "constant-fold-broadcast-pass",
    "Folds StableHLO or MHLO arithmetic on constants, which may be broadcast",
    |ir, function, _| Greedy::conversion(&[FOLDS]).run(ir, function),
);

pub static FUSE_CONVOLUTION: Pass = Pass::on_functions(
    "stablehlo-fuse-convolution",
    "Moves a constant factor of each feature from a convolution's result to its constant kernel",
    |ir, function, _| Greedy::conversion(&[FUSIONS]).run(ir, function),
);

pub static FUSE_MHLO_CONVOLUTION: Pass = Pass::on_functions(
    "fuse-mhlo-convolution-pass",
    "Another name for stablehlo-fuse-convolution",
    |ir, function, _| Greedy::conversion(&[FUSIONS]).run(ir, function),
);

const FOLDS: &[Rule] = simplifications![
    "add" => |site| fold(site, BinaryOp::Add),
    "divide" => |site| fold(site, BinaryOp::Div),
    "multiply" => |site| fold(site, BinaryOp::Mul),
    "subtract" => |site| fold(site, BinaryOp::Sub),
];

const FUSIONS: &[Rule] = rules!["stablehlo.multiply" | "mhlo.multiply" => scale_kernel];

/// Folding makes no constant of more elements out of smaller ones.
const MOST_ELEMENTS: usize = 1 << 16;

/// The constant that `x` is a broadcast of, and the places of its axes.
fn broadcast_constant(x: Expr) -> Option<(Expr, Vec<i64>)> {
    let site = source(x, "broadcast_in_dim").or_else(|| source(x, "dynamic_broadcast_in_dim"))?;
    let axes = site.read(|ir, op| ints(ir, op, "broadcast_dimensions"))?;
    Some((site.operand(0).filter(|it| it.as_tensor().is_some())?, axes))
}

fn elements(x: Expr) -> Option<Tensor> {
    let Some((constant, axes)) = broadcast_constant(x) else { return x.as_tensor() };
    let (constant, shape) = (constant.as_tensor()?, x.ty().static_shape()?);
    let mut aligned = vec![1; shape.len()];
    axes.iter().zip(constant.shape()).for_each(|(&axis, &size)| aligned[axis as usize] = size);
    let order: Vec<usize> = inverse(&axes).into_iter().map(|axis| axis as usize).collect();
    constant.transpose(&order).ok()?.reshape(&aligned).ok()?.broadcast_to(&shape).ok()
}

fn fold(site: Site, op: BinaryOp) -> Option<Expr> {
    let [a, b] = site.inputs()?;
    // XLA has results of its own for an integer over zero.
    require!(site.ty().is_float() || site.ty().is_int() && !matches!(op, BinaryOp::Div));
    let result = elements(a)?.zip(op, &elements(b)?).ok()?;
    require!(result.len() <= MOST_ELEMENTS || a.as_tensor().or(b.as_tensor()).is_some());
    Some(site.graph.constant_in(DIALECT, result))
}

/// convolution(x, w) * broadcast(c)  =>  convolution(x, w * broadcast(c))
fn scale_kernel(rw: &mut Rewriter, product: Op) -> Option<Value> {
    let [a, b] = rw.inputs(product)?;
    tfmill_rewrite::either_order(a, b, |convolved, factor| {
        let convolution =
            rw.defining_op(convolved).filter(|&it| tfmill_hlo::is(rw, it, "convolution"))?;
        require!(rw.users(convolved).all(|user| user == product || rw.is(user, "shape.shape_of")));
        let (layout, first_new) = (Convolution::of(rw, convolution)?, rw.op_capacity());
        let kernel = Site::at(rw, convolution, |site| {
            let (kernel, (constant, axes)) =
                (site.operand(1)?, broadcast_constant(site.expr(factor))?);
            require!(kernel.as_tensor().is_some() && kernel.element() == constant.element());
            require!(kernel.ty().is_float() && layout.output.ends_with(&axes) && axes.len() <= 1);
            let factors = constant.as_tensor()?;
            require!(factors.to_f64s()?.iter().all(|it| it.is_finite()));
            let spread = (site.graph.constant_in(DIALECT, factors).hlo("broadcast_in_dim", &[]))
                .attr(
                    "broadcast_dimensions",
                    list(&layout.kernel[layout.kernel.len() - axes.len()..]),
                )
                .emit_as(kernel.ty());
            // MHLO keeps a constant on the right.
            let [a, b] =
                if site.name().starts_with("mhlo") { [spread, kernel] } else { [kernel, spread] };
            Some(a.hlo("multiply", &[b]).emit().value)
        })?;
        crate::adopt_dialect(rw, convolution, first_new);
        rw.set_operand(convolution, 1, kernel);
        Some(convolved)
    })
}
