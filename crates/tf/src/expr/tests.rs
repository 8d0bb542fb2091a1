use tfmill_ir::{Ir, Loc, Op, Type};

use super::Graph;

fn empty_module() -> Ir {
    static DIALECTS: &[&tfmill_ir::Dialect] = &[&crate::DIALECT, &tfmill_std_ops::func::DIALECT];
    Ir::new(DIALECTS)
}

fn floats(shape: &[i64]) -> Type {
    Type::tensor(shape, Type::F32)
}

/// Each op of the function, with the name of its node.
fn outline(ir: &Ir, function: Op) -> Vec<String> {
    let describe = |op| format!("{} {}", ir.name(op), ir.loc(op).node_name().unwrap_or("-"));
    ir.children(function).map(describe).collect()
}

#[test]
fn a_function_is_built_with_names_and_inferred_types() {
    let ir = &mut empty_module();
    let main = Graph::in_module(ir, |graph| {
        graph.function::<()>("main", &[floats(&[-1, 4])], |inputs| {
            graph.locate(Loc::named("scale"));
            let scaled = inputs[0] * 2.0;
            graph.locate(Loc::named("total"));
            Ok(vec![scaled.sum(1)])
        })
    });
    let main = main.unwrap();
    assert_eq!(
        outline(ir, main),
        ["tf.Const scale", "tf.Mul scale", "tf.Const total", "tf.Sum total", "func.return total"]
    );
    assert_eq!(ir.signature(main).1, [floats(&[-1])]);
    assert!(tfmill_ir::verify(ir, ir.module()).is_empty());
}

#[test]
fn an_inner_function_leaves_the_place_and_the_name_as_they_were() {
    let ir = &mut empty_module();
    let outer = Graph::in_module(ir, |graph| {
        graph.function::<()>("f", &[floats(&[2])], |inputs| {
            graph.locate(Loc::named("outer"));
            graph.function("f", &[floats(&[3])], |inputs| {
                graph.locate(Loc::named("inner"));
                Ok(vec![-inputs[0]])
            })?;
            Ok(vec![inputs[0].exp()])
        })
    });
    assert_eq!(outline(ir, outer.unwrap()), ["tf.Exp outer", "func.return outer"]);
    assert_eq!(outline(ir, ir.functions(ir.module())[1]), ["tf.Neg inner", "func.return inner"]);
    assert!(tfmill_ir::verify(ir, ir.module()).is_empty());
}

#[test]
fn a_function_that_fails_is_not_kept() {
    let ir = &mut empty_module();
    let outcome = Graph::in_module(ir, |graph| {
        graph.function("main", &[floats(&[2])], |inputs| {
            inputs[0].exp();
            Err("no such layer")
        })
    });
    assert_eq!(outcome.err(), Some("no such layer"));
    assert!(ir.functions(ir.module()).is_empty());
}
