//! Sound inputs for each target, made from the repository's own test files.

#[path = "../../tests/onnx/notation.rs"]
#[allow(dead_code, reason = "a seed needs only the file of each case")]
pub mod notation;

use super::repository;
use super::targets::{HLO, VARIABLES, parse, sealed};
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use tfmill::{Module, Pipeline};

/// Larger seeds would only slow the search down.
const LARGEST: usize = 24_000;

fn paths_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    let mut entries: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries.iter().flat_map(|entry| paths_under(entry)).collect()
}

fn files(extension: &str) -> Vec<Vec<u8>> {
    let paths = ["examples", "tests"].iter().flat_map(|it| paths_under(&repository().join(it)));
    let chosen = paths.filter(|path| path.extension().is_some_and(|it| it == extension));
    chosen.map(|path| std::fs::read(path).unwrap()).filter(|it| it.len() <= LARGEST).collect()
}

pub fn mlir_text() -> Vec<Vec<u8>> {
    let parts = |file: Vec<u8>| -> Vec<Vec<u8>> {
        let text = String::from_utf8_lossy(&file);
        let code = |part: &str| -> Vec<u8> {
            let lines = part.split_inclusive('\n').filter(|it| !it.trim_start().starts_with("//"));
            lines.collect::<String>().into()
        };
        text.split("// -----").map(code).collect()
    };
    files("mlir").into_iter().flat_map(parts).collect()
}

/// The functions of the file tests, each on its own and made the entry point.
fn functions() -> Vec<Vec<u8>> {
    let of = |text: Vec<u8>| -> Vec<Vec<u8>> {
        let text = format!("\n{}", String::from_utf8_lossy(&text));
        let rename =
            |rest: &str| Some(format!("func.func @main({}", rest.split_once('(')?.1).into());
        text.split("\nfunc.func @").skip(1).filter_map(rename).collect()
    };
    mlir_text().into_iter().flat_map(of).filter(|text: &Vec<u8>| parse(text).is_ok()).collect()
}

pub fn mlir_bytecode() -> Vec<Vec<u8>> {
    let write = |text: Vec<u8>| {
        let options =
            tfmill_text::ParseOptions { file: "", lines_before: 0, allow_unregistered: false };
        let ir = tfmill_text::parse(&text, HLO, options).ok()?;
        let version = tfmill_hlo_io::Version::parse("1.8.0").ok()?;
        tfmill_hlo_io::write(&ir, &Default::default(), &ir.functions(ir.module()), version).ok()
    };
    let is_hlo = |text: &Vec<u8>| String::from_utf8_lossy(text).contains("stablehlo.");
    functions().into_iter().filter(is_hlo).filter_map(write).collect()
}

pub fn proto_text() -> Vec<Vec<u8>> {
    let passes = "tf-functional-to-executor-conversion,tf-executor-break-up-islands";
    let islands = Pipeline::parse(passes).unwrap();
    let export = |text: Vec<u8>| {
        let mut module: Module = parse(&text).ok()?;
        module.run(&islands, &Default::default()).ok()?;
        module.to_graphdef_text(&Default::default()).ok().map(String::into_bytes)
    };
    files("pbtxt").into_iter().chain(functions().into_iter().filter_map(export)).collect()
}

pub fn bundle() -> Vec<Vec<u8>> {
    let index = std::fs::read(repository().join(VARIABLES).with_extension("index")).unwrap();
    let end = (0..index.len()).find(|&end| index.starts_with(&sealed(&index[..end]))).unwrap();
    vec![index[..end].to_vec(), index]
}

pub fn flatbuffer() -> Vec<Vec<u8>> {
    let export = |text: Vec<u8>| {
        let mut options = tfmill::TfliteExportOptions::default();
        options.stablehlo_ops = true;
        options.debug_metadata = String::from_utf8_lossy(&text).contains(" loc(");
        parse(&text).ok()?.to_tflite(&options).ok()
    };
    let all = mlir_text().into_iter().chain(functions()).filter_map(export);
    all.filter(|file| file.len() <= LARGEST).collect()
}

pub fn npz() -> Vec<Vec<u8>> {
    let mut seeds = files("npz");
    for file in seeds.clone() {
        let mut archive = zip::ZipArchive::new(Cursor::new(file)).unwrap();
        for index in 0..archive.len() {
            let mut array = Vec::new();
            archive.by_index(index).unwrap().read_to_end(&mut array).unwrap();
            seeds.extend((array.len() <= 1000).then_some(array));
        }
    }
    seeds
}

/// These are larger than the others, since HDF5 spends a kilobyte on each group.
pub fn keras() -> Vec<Vec<u8>> {
    let paths = paths_under(&repository().join("tests/keras")).into_iter();
    let models =
        paths.filter(|path| path.extension().is_some_and(|it| it == "h5" || it == "keras"));
    let mut seeds: Vec<_> = models.map(|path| std::fs::read(path).unwrap()).collect();
    for file in seeds.clone().into_iter().filter(|file| file.starts_with(b"PK")) {
        let (mut archive, mut config) = (zip::ZipArchive::new(Cursor::new(file)).unwrap(), vec![]);
        archive.by_name("config.json").unwrap().read_to_end(&mut config).unwrap();
        seeds.push(config);
    }
    seeds
}

pub fn onnx() -> Vec<Vec<u8>> {
    let text = std::fs::read_to_string(repository().join("tests/onnx/ops.txt")).unwrap();
    notation::cases(&text).into_iter().map(|(_, case)| case.file).chain(files("onnx")).collect()
}

pub fn models() -> Vec<Vec<u8>> {
    [files("pb"), functions(), mlir_bytecode(), proto_text(), flatbuffer()].concat()
}
