//! Products of matrices.

use super::prelude::*;

pub static OPS: &[Op] = rows![
    "Det" => |node| Ok(node.input(0)?.apply("tf.MatrixDeterminant", &[])),
    "Einsum" => einsum,
    "Gemm" => gemm,
    "MatMul" => |node| node.first().map(|[a, b]| product(a, b)),
    "com.microsoft.FusedMatMul" => fused_matmul,
];

/// As in NumPy, a vector on the left is a row and one on the right a column.
pub(super) fn product<'g>(a: Expr<'g>, b: Expr<'g>) -> Expr<'g> {
    match (a.rank(), b.rank()) {
        (_, Some(1)) => product(a, b.expand_dims(1)).squeeze(&[-1]),
        (Some(1), _) => product(a.expand_dims(0), b).squeeze(&[-2]),
        _ => a.matmul(b),
    }
}

fn fused_matmul<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let operand = |position, swaps_last, moves_first| -> Result<_> {
        let x = node.input(position)?;
        let last = x.ranked()? - 1;
        let x = if node.flag(moves_first)? && last > 1 { x.moved(0, last - 1) } else { x };
        Ok(if node.flag(swaps_last)? && last > 0 { x.moved(last, last - 1) } else { x })
    };
    let (a, b) = (operand(0, "transA", "transBatchA")?, operand(1, "transB", "transBatchB")?);
    Ok(product(a, b).times(node.or("alpha", 1.0)?))
}

pub(super) fn gemm<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let [a, b] = node.first()?;
    let op = a.of_rank(2)?.op("tf.MatMul", &[b.of_rank(2)?]);
    let op = op.attr("transpose_a", node.flag("transA")?).attr("transpose_b", node.flag("transB")?);
    let (alpha, beta) = (node.or("alpha", 1.0)?, node.or("beta", 1.0)?);
    ensure!(
        a.ty().is_float() || alpha.fract() + beta.fract() == 0.0,
        "it scales integers by a fraction"
    );
    let addend = node.optional(2)?.filter(|_| beta != 0.0);
    Ok(op.emit().times(alpha).plus(addend.map(|it| it.times(beta))))
}

/// TensorFlow's op takes two operands at most, so more are contracted from left to right.
fn einsum<'g>(node: &Node<'g>) -> Result<Expr<'g>> {
    let (operands, equation) = (node.all()?, node.need::<String>("equation")?);
    let equation = equation.replace(' ', "").replace("...", ".");
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |it| (it.0, Some(it.1)));
    let terms: Vec<&str> = left.split(',').collect();
    ensure!(terms.len() == operands.len(), "its equation has not one term for each input");
    let labels = || std::iter::once('.').chain('A'..='Z').chain('a'..='z');
    let is_kept = |&it: &char| left.contains(it) && (it == '.' || left.matches(it).count() == 1);
    let output = right.map_or_else(|| labels().filter(is_kept).collect(), String::from);
    let contract = |inputs: &[Expr<'g>], from: &str, to: &str| {
        let equation = format!("{from}->{to}").replace('.', "...");
        node.graph.op("tf.Einsum", inputs).attr("equation", equation).emit()
    };
    let (mut total, mut term) = (operands[0], terms[0].to_string());
    for at in 1..terms.len() {
        let (from, later) = (format!("{term},{}", terms[at]), terms[at + 1..].concat() + &output);
        term = match at + 1 == terms.len() {
            true => output.clone(),
            false => labels().filter(|&it| from.contains(it) && later.contains(it)).collect(),
        };
        total = contract(&[total, operands[at]], &from, &term);
    }
    Ok(if terms.len() == 1 { contract(&[total], &term, &output) } else { total })
}
