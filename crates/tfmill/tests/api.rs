//! The public API, and the documents that are generated from the code.

mod properties;
mod api {
    mod accuracy;
    mod checked;
    mod damage;
    mod devices;
    mod elementwise;
    mod files;
    mod inspection;
    mod keras;
    mod layout;
    mod memory;
    mod names;
    mod numbers;
    mod onnx;
    mod quantized;
    mod random_graphs;
    mod serving;
    mod state;
}

use std::path::{Path, PathBuf};
use std::process::Command;
use tfmill::{
    ConvertOptions, Module, Order, ParseOptions, Pipeline, PrintOptions, RunOptions, Visit,
};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

const TWO_FUNCTIONS: &str = r#"
func.func @first(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32> loc("negate")
  %1 = "tf.Neg"(%0) : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}
func.func @second() {
  return
}"#;

fn walk(order: Order, at: &str, then: Visit) -> (bool, String) {
    let module = Module::parse(TWO_FUNCTIONS, &ParseOptions::default()).unwrap();
    let mut seen = Vec::new();
    let finished = module.walk(order, |op| {
        seen.push(op.name().rsplit('.').next().unwrap());
        if op.name() == at { then } else { Visit::Advance }
    });
    (finished, seen.join(" "))
}

#[test]
fn walks_advance_skip_and_stop() {
    assert_eq!(
        walk(Order::Pre, "", Visit::Advance),
        (true, "module func Neg Neg return func return".into())
    );
    assert_eq!(
        walk(Order::Post, "", Visit::Advance),
        (true, "Neg Neg return func return func module".into())
    );
    assert_eq!(walk(Order::Pre, "func.func", Visit::Skip), (true, "module func func".into()));
    assert_eq!(walk(Order::Pre, "tf.Neg", Visit::Interrupt), (false, "module func Neg".into()));
    assert_eq!(
        walk(Order::Post, "func.func", Visit::Interrupt),
        (false, "Neg Neg return func".into())
    );
}

#[test]
fn a_nested_pipeline_runs() {
    let mut module = Module::parse(TWO_FUNCTIONS, &ParseOptions::default()).unwrap();
    let pipeline =
        Pipeline::parse("builtin.module(func.func(canonicalize{top-down=false}), cse)").unwrap();
    let report = module.run(&pipeline, &RunOptions::default()).unwrap();
    assert_eq!(
        report.timings.iter().map(|timing| timing.0).collect::<Vec<_>>(),
        ["canonicalize", "cse"]
    );
    assert!(module.print(&PrintOptions::default()).contains("return %arg0"));
}

#[test]
fn mistakes_in_a_pipeline_are_named() {
    let error = |text| Pipeline::parse(text).err().unwrap().to_string();
    assert!(error("canonicalise").contains("did you mean 'canonicalize'"));
    assert!(error("cse{fast}").contains("no option 'fast'"));
    assert!(error("func.func(cse").contains("do not match"));
}

#[test]
fn converting_is_repeatable_and_failure_harms_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (model, output) =
        (repository().join("examples/classifier"), folder.path().join("out.tflite"));
    let summary = tfmill::convert(&model, &output, &ConvertOptions::default()).unwrap();
    let first = std::fs::read(&output).unwrap();
    assert_eq!((summary.bytes, &first[4..8]), (first.len() as u64, &b"TFL3"[..]));
    assert_eq!(summary.signatures[0].key, "serving_default");

    tfmill::convert(&model, &output, &ConvertOptions::default()).unwrap();
    let mut options = ConvertOptions::default();
    options.signatures = vec!["absent".into()];
    assert!(tfmill::convert(&model, &output, &options).unwrap_err().to_string().contains("absent"));
    assert_eq!(std::fs::read(&output).unwrap(), first);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

/// Holds what follows the page's "Generated" comment against `generated`.
fn check_generated(page: &str, generated: &str) {
    let path = repository().join("docs").join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let end = text
        .find("<!-- Generated")
        .and_then(|start| Some(start + text[start..].find('\n')?))
        .unwrap();
    let current = format!("{}\n\n{generated}", &text[..end]);
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(text == current, "docs/{page} is out of date; run this test with BLESS=1");
    }
}

#[test]
fn the_table_of_passes_is_current() {
    let passes = tfmill::passes();
    assert!(passes.array_windows().all(|[a, b]| a.name < b.name), "two passes share a name");
    let mut table = "| Pass | Does | Options |\n|---|---|---|\n".to_string();
    for pass in passes {
        let options: Vec<String> =
            pass.options.iter().map(|option| format!("`{}`", option.name)).collect();
        table += &format!("| `{}` | {} | {} |\n", pass.name, pass.summary, options.join(", "));
    }
    check_generated("passes.md", &table);
}

#[test]
fn the_table_of_ops_is_current() {
    check_generated("ops.md", &tfmill_tf_to_tfl::coverage::table());
}

#[test]
fn crates_depend_only_on_lower_layers() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let layer_of = |package: &serde_json::Value| -> u32 {
        let name = package["name"].as_str().unwrap();
        let quoted = format!("`{}`", name.strip_prefix("tfmill-").unwrap_or(name));
        let mut rows = page.lines().map(|line| line.split('|').collect::<Vec<_>>());
        let row = rows.find(|cells| cells.len() == 5 && cells[2].contains(&quoted));
        row.unwrap_or_else(|| panic!("docs/architecture.md lacks {name}"))[1]
            .trim()
            .parse()
            .unwrap()
    };
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    for package in metadata["packages"].as_array().unwrap() {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        for dependency in dependencies.filter(|it| it["path"].is_string() && it["kind"].is_null()) {
            assert!(
                layer_of(dependency) < layer_of(package),
                "{} needs {}",
                package["name"],
                dependency["name"]
            );
        }
    }
}

#[test]
fn the_open_sizes_of_stablehlo_can_be_pinned() {
    let folder = tempfile::tempdir().unwrap();
    let (model, output) = (folder.path().join("in.mlir"), folder.path().join("out.tflite"));
    let text = "func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
      %0 = stablehlo.tanh %x : tensor<?x2xf32>
      return %0 : tensor<?x2xf32>
    }";
    std::fs::write(&model, text).unwrap();
    let convert = |name: &str, sizes: &[i64]| {
        let mut options = ConvertOptions::default();
        options.input_shapes = vec![(name.into(), sizes.into())];
        tfmill::convert(&model, &output, &options).map_err(|error| error.to_string())
    };
    assert_eq!(convert("arg0", &[3, 2]).unwrap().signatures[0].outputs[0].shape, Some(vec![3, 2]));
    assert!(convert("arg0", &[3, 5]).unwrap_err().contains("the model takes [-1, 2]"));
    assert!(convert("x", &[3, 2]).unwrap_err().contains("the inputs are [arg0]"));
}
