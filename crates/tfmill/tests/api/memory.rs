//! Models, samples and results that are in no file.

use crate::repository;
use tfmill::{
    Array, Arrays, ConvertOptions, Format, ModelSource, Quantization, SampleSpool, Samples,
    VerifyOptions,
};

fn image(pixels: &[f32]) -> Arrays {
    [("image", Array::new(&[1, 28, 28, 1], pixels.to_vec()).unwrap())].into_iter().collect()
}

#[test]
fn memory_gives_what_files_give() {
    let (model, folder) = (repository().join("examples/classifier"), tempfile::tempdir().unwrap());
    let pixels: Vec<_> = (0..4 * 28 * 28).map(|at| (at * at % 251) as f32 / 251.0).collect();
    let images = Array::new(&[4, 1, 28, 28, 1], pixels.clone()).unwrap();
    let (stacked, file) = (Arrays::from_iter([("image", images)]), folder.path().join("samples"));
    stacked.write(&file).unwrap();
    let mut spool = SampleSpool::default();
    pixels.chunks(28 * 28).try_for_each(|it| spool.push(None, image(it))).unwrap();

    let mut options = ConvertOptions::default();
    let (written, outputs) = (folder.path().join("model"), folder.path().join("outputs"));
    (options.quantize, options.calibration) = (Some(Quantization::Int8), vec![Samples::new(file)]);
    tfmill::convert(&model, &written, &options).unwrap();
    let content = std::fs::read(&written).unwrap();
    for samples in [vec![Samples::from_arrays(stacked)], spool.finish().unwrap()] {
        options.calibration = samples;
        assert!(tfmill::convert_to_bytes(&model, &options).unwrap().0 == content);
    }

    let (in_memory, input) = (ModelSource::from_bytes(content), image(&pixels[..28 * 28]));
    input.write(folder.path().join("input")).unwrap();
    tfmill::run(&written, folder.path().join("input"), &outputs, None).unwrap();
    let values = |arrays: Arrays| arrays.get("probabilities").unwrap().to_vec::<f32>().unwrap();
    let found = tfmill::run_arrays(in_memory.clone(), input.clone(), None).unwrap();
    assert_eq!(values(found), values(Arrays::read(outputs).unwrap()));

    let mut options = VerifyOptions::default();
    options.samples = Some(input.into());
    let found = tfmill::verify(model, in_memory, &options).unwrap();
    assert!(found.passed && found.judged && !found.seeded);
}

#[test]
fn each_format_of_one_file_can_go_to_memory() {
    let (model, folder) = (repository().join("examples/classifier"), tempfile::tempdir().unwrap());
    let mut options = ConvertOptions::default();
    options.batch_size = Some(1);
    for format in [Format::Tflite, Format::Mlir, Format::GraphDef, Format::StableHlo] {
        options.format = format;
        tfmill::convert(&model, folder.path().join("out"), &options).unwrap();
        let (content, summary) = tfmill::convert_to_bytes(&model, &options).unwrap();
        assert!(content == std::fs::read(folder.path().join("out")).unwrap(), "{format:?}");
        assert_eq!(summary.bytes, content.len() as u64);
    }
    options.format = Format::C;
    assert!(tfmill::convert_to_bytes(&model, &options).unwrap_err().to_string().contains("header"));
}

#[test]
fn an_array_checks_its_shape_and_type() {
    assert!(Array::new(&[2, 2], vec![1i32; 3]).is_err());
    let array =
        Array::from_npy(Array::new(&[2], vec![1i32, 2]).unwrap().to_npy().unwrap()).unwrap();
    assert_eq!((array.dtype().as_str(), array.to_vec::<i32>()), ("int32", Some(vec![1, 2])));
    assert_eq!(array.to_vec::<f32>(), None);
}
