//! Old ops become their successors, so that later passes meet one spelling of each.

use tfmill_ir::{Attr, Type, require};
use tfmill_rewrite::Rule;

use crate::expr::{Expr, Site};
use crate::formulas;

pub static RULES: &[Rule] = formulas![
    "tf.Add" => add,
    "tf.BatchMatMul" | "tf.BatchMatMulV2" => plain_matmul,
    "tf.BatchMatMul" => batch_matmul,
    "tf.BatchToSpace" => batch_to_space,
    "tf.BiasAddV1" => |op| renamed(op, "tf.BiasAdd"),
    "tf.Concat" => concat,
    "tf.FusedBatchNorm" => batch_norm,
    "tf.Gather" => gather,
    "tf.HashTable" => hash_table,
    "tf.InitializeTable" => |op| on_resource(op, "tf.InitializeTableV2"),
    "tf.InitializeTableFromTextFile" => |op| on_resource(op, "tf.InitializeTableFromTextFileV2"),
    "tf.LookupTableFind" => |op| on_resource(op, "tf.LookupTableFindV2"),
    "tf.LookupTableSize" => |op| on_resource(op, "tf.LookupTableSizeV2"),
    "tf.MatrixDiag" => matrix_diag,
    "tf.MatrixSetDiag" | "tf.MatrixSetDiagV2" => matrix_set_diag,
    "tf.NonMaxSuppressionV3" => non_max_suppression,
    "tf.QuantizeAndDequantizeV2" => |op| renamed(op, "tf.QuantizeAndDequantizeV4"),
    "tf.Variable" => |op| renamed(op, "tf.VariableV2"),
    "tf.XlaConv" => |op| renamed(op, "tf.XlaConvV2"),
    "tf.XlaReduce" | "tf.XlaVariadicReduce" => variadic_reduce,
];

fn renamed<'g>(op: Site<'g>, name: &'static str) -> Option<Vec<Expr<'g>>> {
    Some(op.redo(name, &op.operands()).emit_all(&op.types()))
}

/// Only the old op also joins strings.
fn add(add: Site) -> Option<Expr> {
    let [a, b] = add.inputs()?;
    (a.element() != Type::string()).then(|| a + b)
}

fn plain_matmul(matmul: Site) -> Option<Expr> {
    let [a, b] = matmul.inputs()?;
    let (adjoint_a, adjoint_b) = (matmul.flag("adj_x"), matmul.flag("adj_y"));
    require!(
        a.rank()? == 2 && b.rank()? == 2 && !(a.ty().is_complex() && (adjoint_a || adjoint_b))
    );
    Some(
        a.op("tf.MatMul", &[b])
            .attr("transpose_a", adjoint_a)
            .attr("transpose_b", adjoint_b)
            .emit(),
    )
}

/// The successor would broadcast open sizes where this one fails.
fn batch_matmul(matmul: Site) -> Option<Vec<Expr>> {
    require!(matmul.operands().iter().all(|operand| operand.ty().is_static()));
    renamed(matmul, "tf.BatchMatMulV2")
}

fn batch_to_space(op: Site) -> Option<Expr> {
    let [x, crops] = op.inputs()?;
    require!(x.rank()? == 4 && crops.rank()? == 2);
    Some(x.apply("tf.BatchToSpaceND", &[op.graph.longs(&[op.get("block_size")?; 2]), crops]))
}

fn concat(concat: Site) -> Option<Expr> {
    let operands = concat.operands();
    let (&axis, parts) = operands.split_first()?;
    Some(concat.graph.concat(parts, axis))
}

fn gather(op: Site) -> Option<Expr> {
    let [params, indices] = op.inputs()?;
    Some(params.gather(indices, 0))
}

/// The successor with one more result, which nothing uses.
fn extended<'g>(op: Site<'g>, name: &'static str, extra: Type) -> Vec<Expr<'g>> {
    let mut results = op.redo(name, &op.operands()).emit_all(&[op.types(), vec![extra]].concat());
    results.pop();
    results
}

fn batch_norm(norm: Site) -> Option<Vec<Expr>> {
    Some(extended(norm, "tf.FusedBatchNormV3", Type::unranked(Type::F32)))
}

fn non_max_suppression(op: Site) -> Option<Vec<Expr>> {
    Some(extended(op, "tf.NonMaxSuppressionV4", Type::tensor(&[], Type::I32)))
}

fn resource() -> Type {
    Type::tensor(&[], Type::dialect("tf_type.resource", &[]))
}

/// Its users follow, each by [`on_resource`].
fn hash_table(table: Site) -> Option<Expr> {
    const UPGRADED: [&str; 4] = [
        "tf.InitializeTable",
        "tf.InitializeTableFromTextFile",
        "tf.LookupTableFind",
        "tf.LookupTableSize",
    ];
    let ir = table.graph.ir();
    require!(
        ir.uses(ir.result(table.op)?)
            .iter()
            .all(|used| used.index() == 0 && UPGRADED.contains(&ir.name(used.op)))
    );
    drop(ir);
    Some(table.redo("tf.HashTableV2", &[]).emit_as(resource()))
}

fn on_resource<'g>(op: Site<'g>, name: &'static str) -> Option<Vec<Expr<'g>>> {
    require!(op.operands().first()?.ty() == resource());
    renamed(op, name)
}

fn matrix_diag(op: Site) -> Option<Expr> {
    let [diagonal] = op.inputs()?;
    require!(diagonal.ty().dtype().is_some());
    let [main, rows, columns] = [0, -1, -1].map(|value| op.graph.int(value));
    Some(diagonal.apply("tf.MatrixDiagV3", &[main, rows, columns, diagonal.scalar(0.0)]))
}

fn matrix_set_diag(op: Site) -> Option<Expr> {
    let mut operands = op.operands();
    let align = if operands.len() == 2 { "RIGHT_LEFT" } else { "LEFT_LEFT" };
    if operands.len() == 2 {
        operands.push(op.graph.int(0));
    }
    Some(op.graph.op("tf.MatrixSetDiagV3", &operands).attr("align", align).emit())
}

fn variadic_reduce(op: Site) -> Option<Vec<Expr>> {
    let segments = Attr::dense_i32_array([op.types().len() as i32; 2]);
    Some(
        op.redo("tf.XlaVariadicReduceV2", &op.operands())
            .attr("operandSegmentSizes", segments)
            .emit_all(&op.types()),
    )
}
