use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tfmill_input::{Input, Selection};
use tfmill_ir::{Dialect, Ir};
use tfmill_tf_files::Encoding;
use tfmill_tf_files::proto::{Document, GraphDef};
use tfmill_tf_io::{
    ExportOptions, GraphOptions, View, export_graph, graph_file, import_graph, import_model,
    translate_saved_model,
};

static DIALECTS: &[&Dialect] = &[
    &tfmill_std_ops::func::DIALECT,
    &tfmill_tf::DIALECT,
    &tfmill_tf::executor::DIALECT,
    &tfmill_tf::saved_model::DIALECT,
];

const FLOAT: &str = "attr { key: 'T' value { type: DT_FLOAT } }";

fn node(name: &str, op: &str, inputs: &[&str], attrs: &str) -> String {
    format!("node {{ name: '{name}' op: '{op}' input: {inputs:?} {attrs} }}\n")
}

fn placeholder(name: &str) -> String {
    let shape = "attr { key: 'shape' value { shape { dim { size: -1 } dim { size: 4 } } } }";
    node(
        name,
        "Placeholder",
        &[],
        &format!("attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} {shape}"),
    )
}

fn import(text: &str, selection: Selection) -> Result<Ir, String> {
    let input = Input { path: "g".into(), content: text.to_string().into() };
    let mut ir = Ir::new(DIALECTS);
    import_model(&mut ir, &input, &selection).map_err(|error| error.0)?;
    assert!(tfmill_ir::verify(&ir, ir.module()).is_empty());
    Ok(ir)
}

fn op_names(ir: &Ir) -> Vec<&'static str> {
    let names = ir.descendants(ir.module()).into_iter().map(|op| ir.name(op));
    names.filter(|name| name.starts_with("tf.")).collect()
}

fn chain() -> String {
    node("c", "Abs", &["b"], FLOAT) + &node("b", "Neg", &["a"], FLOAT) + &placeholder("a")
}

#[test]
fn a_graph_is_sorted_and_cut() {
    assert_eq!(op_names(&import(&chain(), Selection::default()).unwrap()), ["tf.Neg", "tf.Abs"]);
    let (inputs, input_shapes) = (&["b:0".to_string()], &[("b".to_string(), vec![2, -1])]);
    let ir = import(&chain(), Selection { inputs, input_shapes, ..Selection::default() }).unwrap();
    assert_eq!(op_names(&ir), ["tf.Abs"]);
    assert_eq!(ir.signature(ir.functions(ir.module())[0]).0[0].shape(), Some(&[2, -1][..]));
}

#[test]
fn faults_name_their_cause() {
    let (outputs, int) = (&["d".to_string()], "attr { key: 'T' value { type: DT_INT32 } }");
    let call = "attr { key: 'f' value { func { name: 'gone' } } } attr { key: 'Tout' value { list { type: 1 } } }";
    let faults = [
        (node("d", "Neg", &["e"], FLOAT), "node 'd' (Neg): nothing in the graph is named 'e'"),
        (node("d", "Neg", &["d"], FLOAT), "node 'd' (Neg) depends on itself"),
        (node("d", "Neg", &["c:1"], FLOAT), "node 'c' has no output 1"),
        (node("d", "AddV2", &["c"], FLOAT), "it has 1 inputs, but takes 2"),
        (node("d", "Neg", &["c"], int), "its input 0 is of type f32, not i32"),
        (node("d", "PartitionedCall", &[], call), "no function 'gone'"),
        (node("c", "Neg", &["b"], FLOAT), "two nodes are named 'c'"),
        (String::new(), "the graph has no tensor 'd'; it ends in 'c'"),
    ];
    for (extra, cause) in faults {
        let fault = import(&(chain() + &extra), Selection { outputs, ..Selection::default() })
            .err()
            .unwrap();
        assert!(fault.contains(cause), "{fault}");
    }
}

#[test]
fn a_custom_op_gives_what_its_readers_take() {
    let int = "attr { key: 'T' value { type: DT_INT32 } }";
    let text =
        placeholder("a") + &node("b", "Detect", &["a"], "") + &node("c", "Neg", &["b:2"], int);
    let ir = import(&text, Selection::default()).unwrap();
    let types = ir.result_types(ir.find_all(ir.module(), "tf.Detect")[0]);
    assert_eq!(
        types.iter().map(|ty| ty.element().to_string()).collect::<Vec<_>>(),
        ["f32", "f32", "i32"]
    );
}

#[test]
fn both_views_of_a_saved_model_find_the_same_weights() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/classifier");
    let input = Input::open(&graph_file(&folder).unwrap()).unwrap();
    let load = |view| {
        let mut ir = Ir::new(DIALECTS);
        translate_saved_model(&mut ir, &input, view, &Selection::default()).unwrap();
        assert!(tfmill_ir::verify(&ir, ir.module()).is_empty());
        ir
    };
    let (signatures, objects) = (load(View::Signatures), load(View::Objects));
    let globals = objects.find_all(objects.module(), "tf_saved_model.global_tensor");
    let assignments = signatures.find_all(signatures.module(), "tf.AssignVariableOp");
    assert!(!assignments.is_empty());
    for assignment in assignments {
        let value = signatures.const_tensor(signatures.operands(assignment)[1]).unwrap();
        let holds = |&global: &_| {
            objects.get(global, "value").is_some_and(|held| value.same_contents(&held))
        };
        assert!(globals.iter().any(holds));
    }
}

/// Each step adds a node of some kind that reads two earlier tensors and waits for a third node.
fn random_graph(steps: &[(u8, usize, usize, Option<usize>)]) -> String {
    let (mut text, mut tensors) = (placeholder("n"), vec!["n".to_string()]);
    for (index, &(kind, first, second, awaited)) in steps.iter().enumerate() {
        let pick = |choice: usize| tensors[choice % tensors.len()].as_str();
        let (name, pair) = (format!("n{index}"), [pick(first), pick(second)]);
        let constant = format!(
            "attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{}} float_val: {first}.5 }} }} }}"
        );
        let (op, inputs, attrs) = match kind {
            0 => ("Const", &[][..], constant),
            1 => ("AddV2", &pair[..], format!("{FLOAT} device: '/device:GPU:1'")),
            2 => (
                "LeakyRelu",
                &pair[..1],
                format!("{FLOAT} attr {{ key: 'alpha' value {{ f: 0.3 }} }}"),
            ),
            3 => ("AddN", &pair[..], format!("{FLOAT} attr {{ key: 'N' value {{ i: 2 }} }}")),
            _ => {
                ("IdentityN", &pair[..], "attr { key: 'T' value { list { type: [1, 1] } } }".into())
            }
        };
        let control = awaited.map(|choice| format!("^{}", pick(choice).trim_end_matches(":1")));
        text += &node(&name, op, &[inputs, control.as_deref().as_slice()].concat(), &attrs);
        tensors.push(if op == "IdentityN" { name + ":1" } else { name });
    }
    text
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

    #[test]
    fn import_and_export_keep_the_graph(
        steps in prop::collection::vec((0..5u8, 0..99usize, 0..99usize, prop::option::of(0..99usize)), 0..20)
    ) {
        let round_trip = |graph: GraphDef| {
            let mut ir = Ir::new(DIALECTS);
            import_graph(&mut ir, graph, &GraphOptions::default()).unwrap();
            export_graph(&ir, ExportOptions::default()).unwrap()
        };
        let original = GraphDef::read(random_graph(&steps).into(), Encoding::Text).unwrap();
        let exported = round_trip(original.clone());
        prop_assert_eq!(exported.nodes.len(), original.nodes.len());
        for node in original.nodes.iter().skip(1) {
            let twin = exported.nodes.iter().find(|twin| twin.name == node.name).unwrap();
            prop_assert_eq!((&twin.op, &twin.inputs, &twin.device), (&node.op, &node.inputs, &node.device));
            for attr in &node.attrs {
                prop_assert_eq!(twin.attr(&attr.key), attr.value.value.as_ref());
            }
        }
        prop_assert_eq!(round_trip(exported.clone()), exported);
    }
}
