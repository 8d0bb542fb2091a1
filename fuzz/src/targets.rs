//! What is fuzzed. A target may refuse its input; it may not panic, hang or exhaust memory.

use super::{repository, seeds};
use std::error::Error;
use std::io::{Cursor, Write};
use tfmill::{ConvertOptions, Format, Module, Quantization};
use tfmill_ir::{Dialect, Ir};
use tfmill_tf_files::bundle::Bundle;

type Outcome = Result<(), Box<dyn Error>>;

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    pub read: fn(&[u8]) -> Outcome,
}

pub static TARGETS: [Target; 9] = [
    Target { name: "mlir_text", seeds: seeds::mlir_text, read: mlir_text },
    Target { name: "mlir_bytecode", seeds: seeds::mlir_bytecode, read: mlir_bytecode },
    Target { name: "proto_text", seeds: seeds::proto_text, read: proto_text },
    Target { name: "bundle", seeds: seeds::bundle, read: bundle },
    Target { name: "flatbuffer", seeds: seeds::flatbuffer, read: flatbuffer },
    Target { name: "npz", seeds: seeds::npz, read: npz },
    Target { name: "onnx", seeds: seeds::onnx, read: onnx },
    Target { name: "keras", seeds: seeds::keras, read: keras },
    Target { name: "convert", seeds: seeds::models, read: convert },
];

pub static HLO: &[&Dialect] = &[&tfmill_hlo::STABLEHLO, &tfmill_std_ops::func::DIALECT];
pub const VARIABLES: &str = "examples/classifier/variables/variables";
const SHARD: &str = "data-00000-of-00001";

pub fn parse(text: &[u8]) -> Result<Module, tfmill::Error> {
    let mut options = tfmill::ParseOptions::default();
    options.allow_unregistered_dialects = true;
    Module::parse(text, &options)
}

fn print(module: &Module) -> Outcome {
    module.print(&Default::default());
    Ok(())
}

fn mlir_text(data: &[u8]) -> Outcome {
    print(&parse(data)?)
}

fn mlir_bytecode(data: &[u8]) -> Outcome {
    let mut ir = Ir::new(HLO);
    let artifact = tfmill_hlo_io::read(&mut ir, &data.to_vec().into());
    let module = artifact.map_err(|fault| fault.message)?.module;
    ir.set_module(module);
    if let Some(fault) = tfmill_ir::verify(&ir, module).pop() {
        return Err(fault.message.into());
    }
    tfmill_text::print(&ir, module, Default::default());
    Ok(())
}

fn proto_text(data: &[u8]) -> Outcome {
    print(&Module::from_graphdef(data, &Default::default())?)
}

fn flatbuffer(data: &[u8]) -> Outcome {
    print(&Module::from_tflite(data, &Default::default())?)
}

/// Checksums would stop nearly every mutant, so what is no whole index is sealed as a block of one.
fn bundle(data: &[u8]) -> Outcome {
    let folder = tempfile::tempdir()?;
    let prefix = folder.path().join("v");
    let index = if data.ends_with(&TABLE_MAGIC) { data.to_vec() } else { table_of(data) };
    std::fs::write(prefix.with_extension("index"), index)?;
    std::fs::copy(
        repository().join(VARIABLES).with_extension(SHARD),
        prefix.with_extension(SHARD),
    )?;
    let mut bundle = Bundle::open(&prefix, &prefix)?;
    let reads = [
        ("_CHECKPOINTABLE_OBJECT_GRAPH", ""),
        ("bias/.ATTRIBUTES/VARIABLE_VALUE", ""),
        ("dense/.ATTRIBUTES/VARIABLE_VALUE", "16 10 2,5:-"),
        ("filter/.ATTRIBUTES/VARIABLE_VALUE", ""),
    ];
    let tensors = reads.map(|(key, part)| bundle.tensor(key, part).map(|it| it.bytes()));
    bundle.into_checksums().verify()?;
    Ok(tensors.into_iter().try_for_each(|tensor| tensor.map(drop))?)
}

const TABLE_MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

pub fn sealed(block: &[u8]) -> Vec<u8> {
    let crc = crc32c::crc32c_append(crc32c::crc32c(block), &[0]);
    [block, &[0], &crc.rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()].concat()
}

fn table_of(block: &[u8]) -> Vec<u8> {
    let varint = |n: usize| [n as u8 | 0x80, (n >> 7) as u8 | 0x80, (n >> 14) as u8];
    let handle = |offset, size| [varint(offset), varint(size)].concat();
    let index = [&[0, 0, 6], &handle(0, block.len())[..], &[0; 4]].concat();
    let mut footer = [handle(0, 0), handle(block.len() + 5, index.len())].concat();
    footer.resize(40, 0);
    [sealed(block), sealed(&index), footer, TABLE_MAGIC.into()].concat()
}

/// A lone array is zipped first, so that it has a right checksum.
fn npz(data: &[u8]) -> Outcome {
    let mut file = tempfile::NamedTempFile::new()?;
    if data.starts_with(b"PK") {
        file.write_all(data)?;
    } else {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file("x.npy", zip::write::SimpleFileOptions::default())?;
        archive.write_all(data)?;
        file.write_all(archive.finish()?.get_ref())?;
    }
    tfmill_npz::write(&tfmill_npz::read(file.path())?).map(drop)
}

/// A lone config is zipped beside the weights of a sound file, so that it has a right checksum.
fn keras(data: &[u8]) -> Outcome {
    let mut model = data.to_vec();
    if data.starts_with(b"{") {
        let sound = std::fs::File::open(repository().join("tests/keras/keras3.keras"))?;
        let (mut sound, mut archive) =
            (zip::ZipArchive::new(sound)?, zip::ZipWriter::new(Cursor::new(Vec::new())));
        for name in ["metadata.json", "model.weights.h5"] {
            archive.raw_copy_file(sound.by_name(name)?)?;
        }
        archive.start_file("config.json", zip::write::SimpleFileOptions::default())?;
        archive.write_all(data)?;
        model = archive.finish()?.into_inner();
    }
    let mut options = ConvertOptions::default();
    options.format = Format::Mlir;
    tfmill::convert_to_bytes(tfmill::ModelSource::from_bytes(model), &options)?;
    Ok(())
}

fn onnx(data: &[u8]) -> Outcome {
    tfmill::convert_to_bytes(tfmill::ModelSource::from_bytes(data.to_vec()), &Default::default())?;
    Ok(())
}

/// Any format, beside the example's variables. The length chooses what is made of it.
fn convert(data: &[u8]) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (model, variables) = (folder.path().join("model"), folder.path().join("variables"));
    std::fs::write(&model, data)?;
    std::fs::create_dir(&variables)?;
    for extension in ["index", SHARD] {
        let original = repository().join(VARIABLES).with_extension(extension);
        std::fs::copy(original, variables.join("variables").with_extension(extension))?;
    }
    let mut options = ConvertOptions::default();
    match data.len() % 8 {
        0 => options.format = Format::StableHlo,
        1 => options.format = Format::GraphDef,
        2 | 3 => options.quantize = Some(Quantization::Dynamic),
        4 => (options.select_tf_ops, options.allow_custom_ops) = (true, true),
        _ => {}
    }
    tfmill::convert(&model, folder.path().join("out"), &options)?;
    Ok(())
}
