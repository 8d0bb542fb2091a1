//! `tfmill convert`

use crate::held::{Held, Product, Thing};
use crate::selection::Selection;
use crate::terminal::{Failure, forgo_progress, inform, tell};
use std::path::{Path, PathBuf};
use std::time::Instant;
use tfmill::{
    ConvertOptions, Format, IoType, Normalization, PerTensor, Port, Quantization, Rnn,
    RuntimeVersion, Samples, Summary, Target, Task,
};

// The flags that `verify` suggests can be pasted after the ones that they overrule.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// A .keras or .h5 file, a SavedModel folder, a GraphDef (binary or text), MLIR text, or a StableHLO artifact
    model: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The format to write [default: c for a file with a C or C++ ending, else tflite]
    #[arg(long, value_enum)]
    to: Option<Output>,
    #[command(flatten)]
    selection: Selection,
    /// Give an ONNX model's images their channels last: these, or all ends with four axes
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', num_args = 0..=1)]
    channels_last: Option<Vec<String>>,
    /// Pin the leading size of every input
    #[arg(long, value_name = "N")]
    batch_size: Option<u32>,
    /// Make the file for this consumer, and name the ops that it cannot run
    #[arg(long, value_enum)]
    target: Option<Device>,
    /// Use only what this version of the runtime can load
    #[arg(long, value_name = "X.Y", value_parser = parse_version)]
    max_runtime_version: Option<RuntimeVersion>,
    /// The form of recurrent layers
    #[arg(long, value_enum, value_name = "FORM", default_value = "loop")]
    rnn: Recurrence,
    /// Keep ops that have no builtin as Select TF ops, which need the Flex delegate
    #[arg(long)]
    select_tf_ops: bool,
    /// Keep ops that TensorFlow does not define as custom ops
    #[arg(long)]
    allow_custom_ops: bool,
    /// Compute in float32 what the model computes in float64
    #[arg(long)]
    narrow_float64: bool,
    /// Make the model smaller
    #[arg(long, value_enum, value_name = "MODE")]
    quantize: Option<Mode>,
    /// Samples to check the result on, which integer modes need: .npz, .npy or a folder of pictures; may be repeated
    #[arg(long, value_name = "[SIGNATURE=]PATH", requires = "quantize")]
    calibration: Vec<PathBuf>,
    /// How pixels from 0 to 255 become inputs: (pixel - MEAN) / STD. For each channel: all means, then all deviations
    #[arg(long, value_name = "MEAN,STD", allow_hyphen_values = true)]
    normalize: Option<Normalization>,
    /// The error that an output may have on the samples, or inf [default: 0.25; int4, int8x4: 0.5]
    #[arg(long, value_name = "X", requires = "quantize", value_parser = crate::execute::parse_error)]
    max_error: Option<f64>,
    /// Give each layer 4 or 8 bits, for the least error within this size, such as 75kB or 1.5MB
    #[arg(long, value_name = "BYTES", requires = "quantize", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Store pruned weights without their zeros
    #[arg(long)]
    sparse: bool,
    /// Take and give integers in place of floats
    #[arg(long, value_enum, value_name = "TYPE", requires = "quantize")]
    io_type: Option<End>,
    /// The same for the inputs alone
    #[arg(long, value_enum, value_name = "TYPE", requires = "quantize")]
    input_type: Option<End>,
    /// The same for the outputs alone
    #[arg(long, value_enum, value_name = "TYPE", requires = "quantize")]
    output_type: Option<End>,
    /// Give these layers' weights one scale, for runtimes that mishandle one per channel
    #[arg(long, value_enum, value_name = "LAYERS", requires = "quantize")]
    per_tensor: Option<Layers>,
    /// Fail if an op would stay in float
    #[arg(long, requires = "quantize", conflicts_with = "keep_float")]
    integer_only: bool,
    /// Leave the nodes whose names match in float; may be repeated
    #[arg(long, value_name = "REGEX", requires = "quantize")]
    keep_float: Vec<String>,
    /// Write the metadata that MediaPipe Tasks and ML Kit need for this task [default with --labels: classifier]
    #[arg(long, value_enum)]
    task: Option<Purpose>,
    /// Pack this file, with the name of each class on a line, into the metadata
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Print the module to stderr after this pass, or after `all`; may be repeated
    #[arg(long, value_name = "PASS")]
    print_ir_after: Vec<String>,
    /// Print the time that each pass took
    #[arg(long)]
    timing: bool,
    /// Write those times as a Chrome trace
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
    /// Write a page that shows the result, each pass, and after calibration each layer's error
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Tflite,
    Mlir,
    Graphdef,
    Stablehlo,
    C,
}

impl Output {
    fn for_file(file: &Path) -> Output {
        const C_ENDINGS: [&str; 9] = ["c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx"];
        let ending = file.extension().unwrap_or_default();
        let is_source = C_ENDINGS.iter().any(|it| ending.eq_ignore_ascii_case(it));
        if is_source { Output::C } else { Output::Tflite }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Device {
    Micro,
    Edgetpu,
    Gpu,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Recurrence {
    Loop,
    Fused,
    Unrolled,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    Dynamic,
    Fp16,
    Int8,
    Int16x8,
    Int4,
    Int8x4,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum End {
    Int8,
    Uint8,
    Int16,
    Float32,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Layers {
    Dense,
    All,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Purpose {
    Classifier,
    Detector,
    Segmenter,
    Embedder,
}

/// A file whose own name has an `=` is taken whole.
fn samples(argument: PathBuf) -> Samples {
    let parts =
        argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !argument.exists());
    let Some((signature, file)) = parts else { return Samples::new(argument) };
    let mut samples = Samples::new(file);
    samples.signature = Some(signature.into());
    samples
}

fn parse_version(text: &str) -> Result<RuntimeVersion, &'static str> {
    text.parse().map_err(|_| "expected a version such as 2.14")
}

const UNITS: [(f64, &str); 3] = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];

fn parse_size(text: &str) -> Result<u64, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let mut units = UNITS.into_iter().chain([(1.0, "B"), (1.0, "")]);
    let scale = units.find(|it| it.1.eq_ignore_ascii_case(unit)).map(|it| it.0);
    let bytes = number.trim().parse::<f64>().ok().zip(scale).map(|it| (it.0 * it.1).round());
    let fault = "expected a size such as 75000, 75kB or 1.5MB, in powers of 1000";
    bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as u64).ok_or(fault)
}

/// All that the flags ask for, which is also what Python's `convert` does.
pub fn execute(args: Args, held: &Held) -> Result<Summary, Failure> {
    let mut options = ConvertOptions::default();
    options.format = match args.to.unwrap_or_else(|| Output::for_file(&args.output)) {
        Output::Tflite => Format::Tflite,
        Output::Mlir => Format::Mlir,
        Output::Graphdef => Format::GraphDef,
        Output::Stablehlo => Format::StableHlo,
        Output::C => Format::C,
    };
    options.batch_size = args.batch_size;
    options.target = args.target.map(|device| match device {
        Device::Micro => Target::Micro,
        Device::Edgetpu => Target::EdgeTpu,
        Device::Gpu => Target::Gpu,
    });
    options.max_runtime_version = args.max_runtime_version;
    options.rnn = match args.rnn {
        Recurrence::Loop => Rnn::Loop,
        Recurrence::Fused => Rnn::Fused,
        Recurrence::Unrolled => Rnn::Unrolled,
    };
    crate::selection::select!(options, args.selection);
    options.channels_last = args.channels_last;
    options.select_tf_ops = args.select_tf_ops;
    options.allow_custom_ops = args.allow_custom_ops;
    options.narrow_float64 = args.narrow_float64;
    options.quantize = args.quantize.map(|mode| match mode {
        Mode::Dynamic => Quantization::Dynamic,
        Mode::Fp16 => Quantization::Fp16,
        Mode::Int8 => Quantization::Int8,
        Mode::Int16x8 => Quantization::Int16x8,
        Mode::Int4 => Quantization::Int4,
        Mode::Int8x4 => Quantization::Int8x4,
    });
    options.calibration = args
        .calibration
        .into_iter()
        .flat_map(|argument| match held.get(&argument) {
            Some(Thing::Samples(samples)) => samples.clone(),
            Some(Thing::Arrays(stacked)) => vec![Samples::from_arrays(stacked.clone())],
            _ => vec![samples(argument)],
        })
        .collect();
    options.max_error = args.max_error;
    options.max_size = args.max_size;
    options.sparse = args.sparse;
    let end = |end| match end {
        End::Int8 => IoType::Int8,
        End::Uint8 => IoType::Uint8,
        End::Int16 => IoType::Int16,
        End::Float32 => IoType::Float32,
    };
    options.io_type = args.io_type.map(end);
    options.input_type = args.input_type.map(end);
    options.output_type = args.output_type.map(end);
    options.per_tensor = args.per_tensor.map(|layers| match layers {
        Layers::Dense => PerTensor::Dense,
        Layers::All => PerTensor::All,
    });
    options.integer_only = args.integer_only;
    options.keep_float = args.keep_float;
    options.print_ir_after = args.print_ir_after;
    options.report = args.report;
    (options.normalize, options.labels) = (args.normalize, args.labels);
    options.task = args.task.map(|purpose| match purpose {
        Purpose::Classifier => Task::Classifier,
        Purpose::Detector => Task::Detector,
        Purpose::Segmenter => Task::Segmenter,
        Purpose::Embedder => Task::Embedder,
    });

    let model = held.model(&args.model);
    let summary = if held.wants(&args.output) {
        let (content, summary) = tfmill::convert_to_bytes(model, &options)?;
        held.deliver(Product::Model(content));
        summary
    } else {
        tfmill::convert(model, &args.output, &options)?
    };
    if let Some(file) = &args.trace {
        tfmill::write_file(file, crate::trace::chrome(&summary.timings).as_bytes())?;
    }
    if args.timing {
        crate::opt::print_timings(&summary.timings);
    }
    Ok(summary)
}

pub fn run(args: Args) -> Result<(), Failure> {
    if !args.print_ir_after.is_empty() {
        forgo_progress();
    }
    let (start, output) = (Instant::now(), args.output.clone());
    let summary = execute(args, &Held::default())?;
    summary.warnings.iter().for_each(tell);
    let (file, size, seconds) =
        (output.display(), size(summary.bytes), start.elapsed().as_secs_f64());
    let plural = if summary.operators == 1 { "" } else { "s" };
    inform(format_args!("{file}: {size}, {} operator{plural}, {seconds:.3} s", summary.operators));
    details(&summary).into_iter().for_each(|line| inform(format_args!("  {line}")));
    Ok(())
}

pub fn size(bytes: u64) -> String {
    let unit = UNITS.into_iter().find(|unit| bytes as f64 >= unit.0);
    unit.map_or(format!("{bytes} bytes"), |(scale, name)| {
        format!("{:.1} {name}", bytes as f64 / scale)
    })
}

fn details(summary: &Summary) -> Vec<String> {
    let mut lines = [summary.errors_in_words(), summary.notes.clone()].concat();
    let peak = |bytes| format!("peak activation memory: {}", size(bytes));
    lines.extend(summary.peak_activation_bytes.map(peak));
    let mut list = |label: String, items: Vec<String>, fewest: usize| {
        lines.extend((items.len() >= fewest).then(|| format!("{label}: {}", items.join(", "))));
    };
    for signature in &summary.signatures {
        let of = if summary.signatures.len() > 1 {
            format!(" of {}", signature.key)
        } else {
            String::new()
        };
        let names = |ports: &[Port]| ports.iter().map(|port| port.name.clone()).collect();
        list(format!("inputs{of}"), names(&signature.inputs), 2);
        list(format!("outputs{of}"), names(&signature.outputs), 2);
        list(
            format!("open sizes{of}"),
            signature.inputs.iter().filter_map(open_sizes).collect(),
            1,
        );
    }
    list("Select TF ops, which need the Flex delegate".into(), summary.select_tf_ops.clone(), 1);
    list("custom ops, which the runtime must provide".into(), summary.custom_ops.clone(), 1);
    lines
}

fn open_sizes(input: &Port) -> Option<String> {
    match &input.shape {
        None => Some(format!("{} of any rank", input.name)),
        Some(shape) => shape.contains(&-1).then(|| format!("{} {shape:?}", input.name)),
    }
}
