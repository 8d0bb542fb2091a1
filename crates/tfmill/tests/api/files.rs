//! The files beside a model: those that it links to, and those that are zipped onto it.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use tfmill::{ConvertOptions, Error, Summary};

const FILES: [&str; 3] =
    ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"];

fn convert(model: &Path, output: &Path) -> Result<Summary, Error> {
    tfmill::convert(model, output, &ConvertOptions::default())
}

/// The example, with the files for which `is_linked` holds moved to a cache.
#[cfg(unix)]
fn convert_linked(is_linked: impl Fn(&str) -> bool) -> Result<Summary, Error> {
    let root = tempfile::tempdir().unwrap();
    let [model, cache] = ["model", "cache"].map(|name| root.path().join(name));
    fs::create_dir_all(model.join("variables")).unwrap();
    fs::create_dir(&cache).unwrap();
    for (number, name) in FILES.into_iter().enumerate() {
        let real = if is_linked(name) { cache.join(number.to_string()) } else { model.join(name) };
        fs::copy(crate::repository().join("examples/classifier").join(name), &real).unwrap();
        if is_linked(name) {
            std::os::unix::fs::symlink(real, model.join(name)).unwrap();
        }
    }
    convert(&model, &root.path().join("out.tflite"))
}

#[cfg(unix)]
#[test]
fn links_may_lead_only_to_where_the_main_file_lies() {
    convert_linked(|_| true).unwrap();
    for stray in &FILES[1..] {
        let error = convert_linked(|name| name == *stray).unwrap_err().to_string();
        assert!(error.contains(stray) && error.contains("link"), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn a_vocabulary_that_a_graph_names_may_not_be_a_link_out() {
    let root = tempfile::tempdir().unwrap();
    let [folder, private] = ["model", "private.txt"].map(|name| root.path().join(name));
    let [model, words] = ["model.mlir", "words.txt"].map(|name| folder.join(name));
    fs::create_dir(&folder).unwrap();
    fs::write(&private, "secret\n").unwrap();
    std::os::unix::fs::symlink(&private, &words).unwrap();
    let text = format!(
        r#"!s = tensor<!tf_type.string>
        !r = tensor<!tf_type.resource>
        func.func @main(%x: !s, %none: tensor<i64>) -> tensor<i64> {{
          %table = "tf.HashTableV2"() {{key_dtype = !tf_type.string, value_dtype = i64, shared_name = "t"}} : () -> !r
          %file = "tf.Const"() {{value = dense<{words:?}> : !s}} : () -> !s
          "tf.InitializeTableFromTextFileV2"(%table, %file) {{key_index = -2, value_index = -1}} : (!r, !s) -> ()
          %y = "tf.LookupTableFindV2"(%table, %x, %none) : (!r, !s, tensor<i64>) -> tensor<i64>
          return %y : tensor<i64>
        }}"#
    );
    fs::write(&model, text).unwrap();
    let error = convert(&model, &root.path().join("out.tflite")).unwrap_err().to_string();
    assert!(error.contains("words.txt leads through a link"), "{error}");
}

#[test]
fn packed_files_are_carried_over() {
    let root = tempfile::tempdir().unwrap();
    let model = root.path().join("model.tflite");
    convert(&crate::repository().join("examples/classifier"), &model).unwrap();
    let mut file = File::options().write(true).open(&model).unwrap();
    file.seek(SeekFrom::End(0)).unwrap();
    let mut writer = zip::ZipWriter::new(file);
    writer.set_comment("a comment");
    writer.start_file("labels.txt", zip::write::SimpleFileOptions::default()).unwrap();
    writer.write_all(b"oak\nelm\n").unwrap();
    writer.finish().unwrap();

    let mut options = ConvertOptions::default();
    options.quantize = Some(tfmill::Quantization::Fp16);
    let summary = tfmill::convert(&model, &model, &options).unwrap();
    assert_eq!(summary.bytes, model.metadata().unwrap().len());
    let mut archive = zip::ZipArchive::new(File::open(&model).unwrap()).unwrap();
    assert_eq!(archive.offset(), 0, "offsets count from the start of the model");
    let mut labels = String::new();
    archive.by_name("labels.txt").unwrap().read_to_string(&mut labels).unwrap();
    assert_eq!(labels, "oak\nelm\n");
}
