//! `tfmill::inspect`, and the report's place among a conversion's files.

use crate::repository;
use tfmill::{ConvertOptions, InspectOptions, Inspection};

fn inspect_text(text: &str) -> Inspection {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), text).unwrap();
    tfmill::inspect(file.path(), &InspectOptions::default()).unwrap()
}

#[test]
fn a_model_costs_the_same_in_every_format() {
    let (folder, model) = (tempfile::tempdir().unwrap(), repository().join("examples/classifier"));
    let original = tfmill::inspect(&model, &InspectOptions::default()).unwrap();
    assert_eq!(original.multiply_adds, 14 * 14 * 8 * 9 + 7 * 7 * 16 * 9 + 16 * 10);
    let (input, weight) = (&original.signatures[0].inputs[0], &original.largest_weights[0]);
    assert_eq!((&*input.dtype, input.shape.as_deref()), ("float32", Some(&[-1, 28, 28, 1][..])));
    assert_eq!((&weight.shape[..], weight.bytes), (&[16, 10][..], 640));
    assert!(original.conversion.unwrap().converts());

    use tfmill::Format::*;
    let formats = [
        (Tflite, "tflite", "CONV_2D"),
        (GraphDef, "graphdef", "Conv2D"),
        (Mlir, "mlir", "Conv2D"),
        (StableHlo, "mlir", "stablehlo.convolution"),
    ];
    for (format, name, convolution) in formats {
        let (file, mut options) = (folder.path().join("converted"), ConvertOptions::default());
        (options.format, options.input_shapes) =
            (format, vec![("image".into(), vec![3, 28, 28, 1])]);
        let summary = tfmill::convert(&model, &file, &options).unwrap();
        let found = tfmill::inspect(&file, &InspectOptions::default()).unwrap();
        assert_eq!((found.format, found.bytes), (name, summary.bytes));
        assert_eq!(found.multiply_adds, 3 * original.multiply_adds, "{name}");
        assert!(found.ops.iter().any(|op| op.name == convolution), "{name}");
    }
}

#[test]
fn an_einsum_counts_what_it_sums() {
    let found = inspect_text(
        r#"func.func @main(%x: tensor<2x3x5xf32>, %y: tensor<5x7xf32>) -> tensor<2x3x7xf32> {
          %0 = "tf.Einsum"(%x, %y) {equation = "...a,ab->...b"} : (tensor<2x3x5xf32>, tensor<5x7xf32>) -> tensor<2x3x7xf32>
          return %0 : tensor<2x3x7xf32>
        }"#,
    );
    assert_eq!(found.multiply_adds, 2 * 3 * 5 * 7);
}

#[test]
fn blockers_come_with_their_way_out() {
    let found = inspect_text(
        r#"func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
          %0 = "tf.MatrixSquareRoot"(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32> loc("root")
          %1 = "tf.Homemade"(%0) : (tensor<2x2xf32>) -> tensor<2x2xf32>
          return %1 : tensor<2x2xf32>
        }"#,
    );
    let conversion = found.conversion.unwrap();
    let listed: Vec<_> = conversion.blockers.iter().map(|it| (&*it.op, it.flag.unwrap())).collect();
    assert_eq!(
        listed,
        [("Homemade", "--allow-custom-ops"), ("MatrixSquareRoot", "--select-tf-ops")]
    );
    assert_eq!(conversion.blockers[1].nodes, ["root"]);
    assert!(conversion.errors.is_empty() && !conversion.converts());
}

#[test]
fn a_page_never_replaces_a_model() {
    let (folder, model) = (tempfile::tempdir().unwrap(), repository().join("examples/classifier"));
    let (file, mut options) = (folder.path().join("model.tflite"), ConvertOptions::default());
    tfmill::convert(&model, &file, &options).unwrap();
    let (before, mut looking) = (std::fs::read(&file).unwrap(), InspectOptions::default());
    (options.report, looking.html) = (Some(file.clone()), Some(file.clone()));
    assert!(tfmill::convert(&model, &file, &options).unwrap_err().to_string().contains("--report"));
    assert!(tfmill::inspect(&file, &looking).unwrap_err().to_string().contains("is read as input"));
    assert_eq!(std::fs::read(&file).unwrap(), before);
}
