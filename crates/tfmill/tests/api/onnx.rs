//! The ONNX front end: what its ops compute, what its results consist of, and what it refuses.

mod files;
mod results;

use super::damage::seeds::notation::{self, Case, Literal};
use tfmill::{Array, Arrays, ConvertOptions, ModelSource, Summary};

fn source(text: &str) -> ModelSource {
    ModelSource::from_bytes(notation::parse(text).file)
}

fn convert(text: &str, choose: fn(&mut ConvertOptions)) -> Result<(ModelSource, Summary), String> {
    let mut options = ConvertOptions::default();
    choose(&mut options);
    let converted = tfmill::convert_to_bytes(source(text), &options).map_err(|it| it.to_string());
    converted.map(|(file, summary)| (ModelSource::from_bytes(file), summary))
}

fn array(literal: &Literal) -> Array {
    let shape: Vec<usize> = literal.sizes.iter().map(|&size| size as usize).collect();
    let numbers = literal.numbers.iter().copied();
    match literal.kind {
        'f' => Array::new(&shape, numbers.map(|it| it as f32).collect()),
        'd' => Array::new(&shape, numbers.collect()),
        'i' => Array::new(&shape, numbers.map(|it| it as i32).collect()),
        'l' => Array::new(&shape, numbers.map(|it| it as i64).collect()),
        'b' => Array::new(&shape, numbers.map(|it| it != 0.0).collect()),
        's' => Array::new(&shape, numbers.map(|it| it as i8).collect()),
        _ => Array::new(&shape, numbers.map(|it| it as u8).collect()),
    }
    .unwrap()
}

/// The first output of `model` that is not as the case expects it.
fn difference(model: ModelSource, case: &Case) -> Result<(), String> {
    let feeds: Arrays = case.feeds.iter().map(|(name, it)| (name.as_str(), array(it))).collect();
    let outputs = tfmill::run_arrays(model, feeds.clone(), None).map_err(|it| it.to_string())?;
    for (name, literal) in &case.expected {
        let (found, wanted) = (outputs.get(name).unwrap(), array(literal));
        let is_right = match found.to_vec::<f32>().zip(wanted.to_vec::<f32>()) {
            Some((a, b)) => a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 1e-5 * b.abs().max(1.0)),
            None => found.to_npy().unwrap() == wanted.to_npy().unwrap(),
        };
        if !is_right || found.shape() != wanted.shape() {
            return Err(format!("'{name}' is {found:?}"));
        }
    }
    Ok(())
}

#[test]
fn ops_compute_what_onnx_specifies() {
    let text = std::fs::read_to_string(crate::repository().join("tests/onnx/ops.txt")).unwrap();
    let cases = notation::cases(&text);
    assert!(!cases.is_empty());
    let mut faults = Vec::new();
    for (name, case) in cases {
        let model = ModelSource::from_bytes(case.file.clone());
        let converted = tfmill::convert_to_bytes(model.clone(), &ConvertOptions::default());
        let converted =
            converted.map(|it| ModelSource::from_bytes(it.0)).map_err(|it| it.to_string());
        for (form, model) in [("imported", Ok(model)), ("converted", converted)] {
            let fault = model.and_then(|model| difference(model, &case)).err();
            faults.extend(fault.map(|fault| format!("{name}, {form}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_table_of_ops_is_current() {
    let mut table = "| Family | Ops |\n|---|---|\n".to_string();
    for (family, ops) in tfmill_onnx_io::ops::FAMILIES {
        let names: Vec<_> = ops.iter().map(|op| op.name).collect();
        assert!(names.is_sorted(), "{family}");
        table += &format!("| {family} | {} |\n", names.join(", "));
    }
    crate::check_generated("onnx.md", &table);
}
