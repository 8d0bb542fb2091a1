//! Keras files, from those that `tests/keras/make_files.py` has saved.

use crate::repository;
use serde_json::{Value, json};
use std::io::{Cursor, Read, Write};
use tfmill::{Arrays, ConvertOptions, Format, ModelSource, Rnn, Summary};

const FILES: [&str; 4] = ["keras2.h5", "keras2.keras", "keras3.h5", "keras3.keras"];

fn file(name: &str) -> Vec<u8> {
    std::fs::read(repository().join("tests/keras").join(name)).unwrap()
}

fn convert(model: Vec<u8>, choose: fn(&mut ConvertOptions)) -> Result<(Vec<u8>, Summary), String> {
    let mut options = ConvertOptions::default();
    choose(&mut options);
    tfmill::convert_to_bytes(ModelSource::from_bytes(model), &options).map_err(|it| it.to_string())
}

fn refusal(model: Vec<u8>) -> String {
    convert(model, |_| ()).expect_err("it converts")
}

/// The names of the inputs, and of the outputs.
fn ends(summary: &Summary) -> [String; 2] {
    let [signature] = &summary.signatures[..] else { panic!("there is not one signature") };
    assert_eq!(signature.key, "serving_default");
    [&signature.inputs, &signature.outputs]
        .map(|ports| ports.iter().map(|port| &*port.name).collect::<Vec<_>>().join(" "))
}

fn assert_computes_as_keras(model: Vec<u8>, name: &str) {
    let arrays = |name: &str| Arrays::read(repository().join("tests/keras").join(name)).unwrap();
    let found = tfmill::run_arrays(ModelSource::from_bytes(model), arrays("inputs.npz"), None);
    let found = found.unwrap();
    for (output, wanted) in arrays(&format!("{}.npz", &name[..6])).iter() {
        let [found, wanted] =
            [found.get(output).unwrap(), wanted].map(|it| it.to_vec::<f32>().unwrap());
        assert_eq!(found.len(), wanted.len());
        let is_close = found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-4);
        assert!(is_close, "{name}: {output} is {found:?}, not {wanted:?}");
    }
}

/// The `.keras` file of Keras 3, zipped anew and compressed, with changes to some layers by name.
fn edited(edit: impl Fn(&str, &mut Value)) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(file("keras3.keras"))).unwrap();
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let (mut member, mut content) = (archive.by_index(index).unwrap(), Vec::new());
        member.read_to_end(&mut content).unwrap();
        if member.name() == "config.json" {
            let mut model: Value = serde_json::from_slice(&content).unwrap();
            for layer in model["config"]["layers"].as_array_mut().unwrap() {
                edit(layer["name"].clone().as_str().unwrap(), layer);
            }
            content = model.to_string().into();
        }
        writer.start_file(member.name(), zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(&content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn each_format_computes_what_keras_does() {
    for name in FILES {
        let (converted, summary) = convert(file(name), |_| ()).unwrap();
        assert_eq!(ends(&summary), ["words extra", "total scores"]);
        assert_eq!(summary.signatures[0].inputs[0].shape, Some(vec![-1, 5]));
        assert_computes_as_keras(file(name), name);
        assert_computes_as_keras(converted, name);
    }
    assert_computes_as_keras(edited(|_, _| ()), "keras3");
}

#[test]
fn other_targets_and_forms_keep_the_results() {
    let choices: [fn(&mut ConvertOptions); 3] = [
        |it| it.format = Format::Mlir,
        |it| (it.format, it.batch_size) = (Format::StableHlo, Some(2)),
        |it| (it.rnn, it.batch_size) = (Rnn::Unrolled, Some(2)),
    ];
    assert_computes_as_keras(convert(file("keras2.h5"), choices[0]).unwrap().0, "keras2");
    assert_computes_as_keras(convert(file("keras2.h5"), choices[2]).unwrap().0, "keras2");
    let text = String::from_utf8(convert(file("keras2.h5"), choices[1]).unwrap().0).unwrap();
    assert!(text.contains("stablehlo.while"));
}

#[test]
fn an_lstm_without_a_mask_fuses() {
    let unmasked = edited(|_, layer| {
        layer["config"].as_object_mut().unwrap().remove("mask_zero");
    });
    let fused = convert(unmasked, |it| it.rnn = Rnn::Fused).unwrap().0;
    let text =
        tfmill::Module::from_tflite(fused, &Default::default()).unwrap().print(&Default::default());
    assert!(text.contains("tfl.unidirectional_sequence_lstm") && !text.contains("tfl.while"));
}

#[test]
fn a_stateful_layer_remembers_under_the_one_signature() {
    let stateful = edited(|name, layer| {
        if name == "reader" {
            layer["config"]["stateful"] = true.into();
        }
    });
    assert!(refusal(stateful.clone()).contains("--input-shape"));
    let pinned = convert(stateful, |it| it.input_shapes = vec![("words".into(), vec![2, 5])]);
    let module = tfmill::Module::from_tflite(pinned.unwrap().0, &Default::default()).unwrap();
    let text = module.print(&Default::default());
    assert!(text.contains("tfl.assign_variable"));
    assert_eq!(text.matches("exported_names").count(), 1);
}

#[test]
fn a_model_is_cut_at_any_layer() {
    let cut = |choose| convert(file("keras3.keras"), choose).map(|it| ends(&it.1));
    assert_eq!(cut(|it| it.outputs = vec!["norm".into()]).unwrap(), ["extra", "norm"]);
    let two = cut(|it| it.outputs = vec!["tower/frozen".into(), "reader".into()]);
    assert_eq!(two.unwrap(), ["words extra", "tower/frozen reader"]);
    assert_eq!(cut(|it| it.inputs = vec!["extra".into()]).unwrap()[0], "extra words");
    assert!(cut(|it| it.outputs = vec!["nrom".into()]).unwrap_err().contains("'tower/norm'"));
}

#[test]
fn all_code_is_listed_and_a_cut_avoids_it() {
    let model = edited(|name, layer| match name {
        "total" => layer["class_name"] = "Lambda".into(),
        "scores" => layer["module"] = "my_layers".into(),
        _ => (),
    });
    let message = refusal(model.clone());
    for words in ["2 layers", "'total' (Lambda)", "'scores' (Dense)", "from_keras_model"] {
        assert!(message.contains(words), "{message}");
    }
    assert!(convert(model, |it| it.outputs = vec!["tower".into()]).is_ok());
}

#[test]
fn what_could_change_results_is_never_ignored() {
    let cases = [
        ("sharpness", json!(2), "its option `sharpness`"),
        ("activation", json!("ripple"), "activation 'ripple'"),
        ("units", json!(5), "has the shape [3, 2]"),
        ("use_bias", json!(false), "2 weights, not 1"),
        ("dtype", json!("int8_from_float32"), "quantized"),
    ];
    for (key, value, words) in cases {
        let message = refusal(edited(|name, layer| {
            if name == "scores" {
                layer["config"][key] = value.clone();
            }
        }));
        assert!(message.contains("'scores'") && message.contains(words), "{message}");
    }
    let training = edited(|name, layer| {
        if name == "tower" {
            layer["inbound_nodes"][0]["kwargs"]["training"] = true.into();
        }
    });
    assert!(refusal(training).contains("training=True"));
}

/// With a change to a byte that HDF5 reserves, which only the checksum can miss.
fn flipped() -> Vec<u8> {
    let mut content = file("keras3.keras");
    let weights = content.windows(4).position(|it| it == b"\x89HDF").unwrap();
    content[weights + 11] ^= 1;
    content
}

#[test]
fn a_wrong_checksum_leaves_the_old_file_on_any_number_of_threads() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("model.tflite");
    std::fs::write(&output, "old").unwrap();
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let model = ModelSource::from_bytes(flipped());
        let error = pool.install(|| tfmill::convert(model, &output, &ConvertOptions::default()));
        let message = error.unwrap_err().to_string();
        assert!(message.contains("checksum") && !message.contains("cannot write"), "{message}");
        assert_eq!(std::fs::read(&output).unwrap(), b"old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn each_kind_of_bad_file_has_its_message() {
    let half = |name| file(name)[..file(name).len() / 2].to_vec();
    let cases = [
        (file("weights.h5"), "only weights"),
        (file("linked.h5"), "link to another file"),
        (file("compressed.h5"), "chunked or compressed"),
        (half("keras2.h5"), "cut short"),
        (half("keras3.keras"), "cut short"),
        (flipped(), "checksum"),
    ];
    for (content, words) in cases {
        let message = refusal(content);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn the_table_of_layers_is_current() {
    crate::check_generated("keras.md", &tfmill_keras_io::documentation());
}
