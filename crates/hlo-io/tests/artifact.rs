use tfmill_hlo_io::{Version, read, write};
use tfmill_ir::{Attrs, Bytes, Dialect, Ir};

static DIALECTS: &[&Dialect] = &[&tfmill_hlo::STABLEHLO, &tfmill_std_ops::func::DIALECT];

const TEXT: &str = r#"module {
  func.func @main(%arg0: tensor<?x4x2xf32>, %arg1: tensor<3x2x5xf32>) -> (tensor<?x5xf32>, tensor<9xi1>) {
    %cst = stablehlo.constant dense<-1.500000e+00> : tensor<f32>
    %c = stablehlo.constant dense<[true, false, false, true, true, false, true, false, true]> : tensor<9xi1>
    %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[0, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x4x2xf32>, tensor<3x2x5xf32>) -> tensor<?x2x5xf32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<?x2x5xf32>, tensor<f32>) -> tensor<?x5xf32>
    %2 = stablehlo.tan %1 : tensor<?x5xf32>
    return %2, %c : tensor<?x5xf32>, tensor<9xi1>
  }
}
"#;

fn artifact(target: &str) -> tfmill_ir::Result<Vec<u8>> {
    let options =
        tfmill_text::ParseOptions { file: "", lines_before: 0, allow_unregistered: false };
    let ir = tfmill_text::parse(TEXT.as_bytes(), DIALECTS, options).unwrap();
    write(&ir, &Attrs::new(), &ir.functions(ir.module()), Version::parse(target)?)
}

fn text_of(bytes: Vec<u8>) -> Result<String, String> {
    let mut ir = Ir::new(DIALECTS);
    let module = read(&mut ir, &Bytes::from(bytes)).map_err(|fault| fault.message)?.module;
    ir.set_module(module);
    match tfmill_ir::verify(&ir, module).pop() {
        Some(fault) => Err(fault.message),
        None => Ok(tfmill_text::print(&ir, module, Default::default())),
    }
}

#[test]
fn what_is_written_reads_back() {
    assert_eq!(text_of(artifact("1.4.0").unwrap()).unwrap(), TEXT);
}

#[test]
fn an_op_newer_than_the_target_is_refused() {
    assert!(artifact("1.0.0").unwrap_err().message.contains("needs StableHLO 1.4.0"));
}

#[test]
fn an_unknown_release_is_refused_by_name() {
    let mut bytes = artifact("1.4.0").unwrap();
    let at = bytes.windows(5).position(|window| window == b"1.4.0").unwrap();
    bytes[at] = b'7';
    assert!(text_of(bytes).unwrap_err().contains("StableHLO 7.4.0"));
}

#[test]
fn damage_never_panics() {
    let bytes = artifact("1.4.0").unwrap();
    for at in 0..bytes.len() {
        assert!(text_of(bytes[..at].to_vec()).is_err(), "cut at {at}");
        for byte in [0, 0xff, bytes[at] ^ 2, bytes[at] ^ 0x10] {
            let mut damaged = bytes.clone();
            damaged[at] = byte;
            let _ = text_of(damaged);
        }
    }
}
