//! Patterns for which TensorFlow's runtime has one fused kernel.

use tfmill_ir::{Attr, Type, require};
use tfmill_rewrite::Pass;
use tfmill_tf::canonicalize::placement;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static FUSED_KERNEL_MATCHER: Pass = Pass::rules(
    "tf-fused-kernel-matcher",
    "Fuses a bias and an activation into the convolution or matrix product before them",
    &[formulas!["tf.BiasAdd" | "tf.Relu" | "tf.Relu6" | "tf.Elu" => fuse_contraction]],
);

pub static GPU_OP_FUSION: Pass = Pass::rules(
    "tf-gpu-op-fusion",
    "Fuses a sum and a Relu into the batch normalization before them",
    &[formulas!["tf.AddV2" | "tf.Relu" => fuse_batch_norm]],
);

/// The op that gives `x`, if it runs where `user` does and nothing else needs `x`.
fn fusable<'g>(x: Expr<'g>, user: Site) -> Option<Site<'g>> {
    let device = |op: Site| op.get::<String>("device").unwrap_or_default();
    x.producer().filter(|&producer| x.has_one_use() && device(producer) == device(user))
}

/// Users are visited first, so an activation gets its turn before its operand does.
fn fuse_contraction(root: Site) -> Option<Expr> {
    let add =
        if root.name() == "tf.BiasAdd" { root } else { fusable(root.inputs::<1>()?[0], root)? };
    let [product, bias] = add.inputs().filter(|_| add.name() == "tf.BiasAdd")?;
    let contraction = fusable(product, add)?;
    let [a, b] = contraction.inputs()?;
    let fused = match contraction.name() {
        "tf.MatMul" if [Type::F32, Type::BF16].contains(&a.element()) => {
            contraction.redo("tf._FusedMatMul", &[a, b, bias])
        }
        "tf.Conv2D" if [Type::F32, Type::F64].contains(&a.element()) => {
            require!(contraction.get::<String>("data_format") == add.get("data_format"));
            (contraction.redo("tf._FusedConv2D", &[a, b, bias]))
                .attr("num_args", 1i64)
                .attr("TArgs", vec![bias.element()])
                .attr("operandSegmentSizes", Attr::dense_i32_array([1, 1, 1, 0]))
        }
        _ => return None,
    };
    let mut names = vec!["BiasAdd", &root.name()["tf.".len()..]];
    names.dedup();
    let placement = placement(&root.graph.ir(), contraction.op);
    Some(
        fused
            .attr("fused_ops", names)
            .attr("epsilon", 0f32)
            .attrs(placement)
            .terse()
            .emit_as(root.ty()),
    )
}

/// The inference-mode normalization that gives `x`, if only `user` needs it.
fn batch_norm<'g>(x: Expr<'g>, user: Site) -> Option<Site<'g>> {
    let norm = fusable(x, user)
        .filter(|norm| norm.name() == "tf.FusedBatchNormV3" && !norm.flag("is_training"))?;
    norm.results().iter().skip(1).all(|statistic| !statistic.is_used()).then_some(norm)
}

fn with_side_input(add: Site) -> Option<(Site, Option<Expr>)> {
    let [a, b] = add.inputs().filter(|_| add.name() == "tf.AddV2")?;
    require!(a.ty() == b.ty() && a.ty().is_static());
    [(a, b), (b, a)].into_iter().find_map(|(x, side)| Some((batch_norm(x, add)?, Some(side))))
}

fn fuse_batch_norm(root: Site) -> Option<Expr> {
    let ((norm, side), activation) = match root.inputs() {
        Some([x]) => (
            batch_norm(x, root)
                .map(|norm| (norm, None))
                .or_else(|| with_side_input(fusable(x, root)?))?,
            "Relu",
        ),
        None => (with_side_input(root)?, "Identity"),
    };
    let (operands, placement) =
        ([norm.operands(), Vec::from_iter(side)].concat(), placement(&root.graph.ir(), norm.op));
    let fused = norm
        .redo("tf._FusedBatchNormEx", &operands)
        .attr("activation_mode", activation)
        .attrs(placement);
    fused.emit_all(&norm.types()).first().copied()
}
