//! Conditions of the `shape` dialect, as assertions that XLA checks once the sizes are known.

use tfmill_hlo_passes::build::{DIALECT, HloExpr, filled, op};
use tfmill_ir::{Scalar, Tensor, Type};
use tfmill_rewrite::{Greedy, Pass, Rule};
use tfmill_tf::expr::{Expr, Site};
use tfmill_tf::formulas;

pub static CONSTRAINTS_TO_ASSERTIONS: Pass = Pass::on_functions(
    "tf-stablehlo-convert-shape-to-stablehlo-with-constraints",
    "Turns the condition that two shapes broadcast into a StableHLO assertion",
    |ir, function, _| {
        Greedy { erase_dead: false, ..Greedy::conversion(&[RULES]) }.run(ir, function)?;
        match ir.find_all(function, "shape.cstr_broadcastable").first() {
            Some(&left) => Err(ir.error(left, "needs two vectors of indices, of known lengths")),
            None => Ok(()),
        }
    },
);

const RULES: &[Rule] = formulas!["shape.cstr_broadcastable" => assert_broadcastable];

/// Each axis takes two ops.
const MOST_AXES: i64 = 1024;

fn assert_broadcastable(site: Site) -> Option<Expr> {
    let (graph, shapes) = (site.graph, site.inputs::<2>()?);
    let length = |shape: Expr| {
        let &[length @ 0..=MOST_AXES] = shape.shape()? else { return None };
        (shape.element() == Type::INDEX).then_some(length)
    };
    let rank = length(shapes[0])?.max(length(shapes[1])?);
    let ones = |count| filled(graph, Type::tensor(&[count], Type::I32), Scalar::Int(1));
    let shapes = shapes.map(|shape| {
        shape
            .op("builtin.unrealized_conversion_cast", &[])
            .emit_as(shape.ty().with_element(Type::I32))
    });
    let [a, b] = shapes.map(|shape| match rank - shape.ty().dim(0)? {
        0 => Some(shape),
        missing => Some(ones(missing)?.hlo("concatenate", &[shape]).attr("dimension", 0i64).emit()),
    });
    let (a, b, ones) = (a?, b?, ones(rank)?);
    let grows = a.compare("EQ", ones).hlo("or", &[b.compare("EQ", ones)]).emit();
    let fits = grows.hlo("or", &[a.compare("EQ", b)]).emit();
    let all = (0..rank)
        .fold(graph.constant_in(DIALECT, Tensor::vector(vec![true])), |all, axis| {
            all.hlo("and", &[fits.sliced(&[axis], &[axis + 1], &[1])]).emit()
        });
    op(graph, "custom_call", &[all.shaped(&[])])
        .attr("call_target_name", "shape_assertion")
        .attr("error_message", "Shape assertion failed")
        .attr("has_side_effect", true)
        .emit_all(&[]);
    Some(graph.op("shape.const_witness", &[]).attr("passing", true).emit_as(site.ty()))
}
