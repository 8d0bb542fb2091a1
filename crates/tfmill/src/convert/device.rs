//! Making a file for a target, for an older runtime, or with another form of recurrent layers.

use super::{ConvertOptions, Format, PerTensor, Quantization, Rnn, Signature, Summary, Target};
use super::{boundary, pipelines, quantize};
use crate::Error;
use tfmill_ir::{DYNAMIC, Ir, Op, Value};
use tfmill_quantize::REMOVE_ROUND_TRIPS;
use tfmill_rewrite::{CANONICALIZE, CSE, Pass, Pipeline};
use tfmill_targets::{CHECK, FIT, FUSE_LSTM, UNROLL_LOOPS};
use tfmill_tfl_flow::control::AVOID_FLOW_FAULTS;
use tfmill_tfl_passes::AVOID_OVERWRITES;

impl Target {
    pub(super) fn name(self) -> &'static str {
        match self {
            Target::Micro => "micro",
            Target::EdgeTpu => "edgetpu",
            Target::Gpu => "gpu",
        }
    }
}

/// Refuses the options that cannot be met.
pub(super) fn check_options(options: &ConvertOptions) -> Result<(), Error> {
    let shapes_file = has_consumer(options) || options.rnn != Rnn::Loop;
    let is_weights_only =
        options.quantize.is_some() && quantize::activation_bits(options).is_none();
    let fault = match options.target {
        _ if shapes_file && !matches!(options.format, Format::Tflite | Format::C) => {
            "--target, --max-runtime-version and --rnn apply only to .tflite files"
        }
        _ if options.narrow_float64
            && matches!(options.format, Format::Mlir | Format::GraphDef) =>
        {
            "--narrow-float64 applies only to .tflite files and StableHLO"
        }
        _ if options.batch_size.is_some_and(|size| size == 0 || size > i32::MAX as u32) => {
            "--batch-size takes a size from 1 to 2147483647"
        }
        Some(Target::Micro) if is_weights_only => {
            "TFLite Micro has no kernels for narrow weights on float inputs: \
             with --target micro, --quantize takes int8 or int16x8"
        }
        _ => return Ok(()),
    };
    Err(Error::new(fault))
}

fn has_consumer(options: &ConvertOptions) -> bool {
    options.target.is_some() || options.max_runtime_version.is_some()
}

/// The layers whose weights the consumer takes only with one scale.
pub(super) fn per_tensor(options: &ConvertOptions) -> Option<PerTensor> {
    let is_before = |major, minor| {
        options.max_runtime_version.is_some_and(|it| (it.major, it.minor) < (major, minor))
    };
    match options.quantize? {
        Quantization::Fp16 | Quantization::Int4 => None,
        Quantization::Dynamic if is_before(2, 3) => Some(PerTensor::All),
        Quantization::Dynamic if options.target == Some(Target::Gpu) => Some(PerTensor::Dense),
        // The version of a dense layer on integers does not tell that it needs a recent kernel.
        _ => (is_before(2, 17) || options.target == Some(Target::EdgeTpu))
            .then_some(PerTensor::Dense),
    }
}

/// Targets take no open size, and a fused LSTM has a state for each of a fixed number of sequences.
pub(super) fn batch_size(options: &ConvertOptions) -> Option<i64> {
    let needs_one = options.target.is_some() || options.rnn == Rnn::Fused;
    options.batch_size.map(i64::from).or(needs_one.then_some(1))
}

/// Gives open batches their size.
pub(super) fn pin_batch(
    ir: &mut Ir,
    options: &ConvertOptions,
    summary: &mut Summary,
) -> Result<(), Error> {
    let Some(size) = batch_size(options) else {
        return Ok(());
    };
    let (mut pinned, mut fixed, mut fits) = (false, Vec::new(), false);
    for (name, function, input) in inputs(ir) {
        match ir.shape(input) {
            Some([DYNAMIC, rest @ ..]) => {
                let ty = ir.ty(input).with_shape(&[&[size], rest].concat());
                let is_lenient = ir.users(input).all(|it| ir.dialect_name(it).starts_with("tf"));
                match is_lenient {
                    true => ir.set_type(input, ty),
                    false => boundary::narrow(ir, input, ty),
                }
                ir.sync_signature(function);
                pinned = true;
            }
            Some([own, ..]) if *own == size => fits = true,
            Some([own, ..]) => fixed.push(format!("'{name}' has {own}")),
            Some([]) => {}
            None => {
                return Err(Error::new(format!(
                    "the input '{name}' has no known rank: give --input-shape {name}=SIZES"
                )));
            }
        }
    }
    match options.batch_size {
        None if pinned => summary.notes.push("took a batch of 1; see --batch-size".into()),
        Some(_) if !pinned && !fits => {
            fixed.insert(0, "--batch-size: no input has an open leading size".into());
            return Err(Error::new(fixed.join("; ")));
        }
        Some(_) if !fixed.is_empty() => {
            summary.notes.push(format!("leading sizes that the model fixes: {}", fixed.join(", ")));
        }
        _ => {}
    }
    Ok(())
}

/// Each input of each entry point, with its name and its function.
fn inputs(ir: &Ir) -> Vec<(String, Op, Value)> {
    let of_function = |(signature, function): (Signature, Op)| {
        let inputs = signature.inputs.into_iter().zip(ir.function_args(function));
        inputs.map(move |(port, &input)| (port.name, function, input))
    };
    Signature::with_functions(ir).into_iter().flat_map(of_function).collect()
}

/// Asks for what a target needs to know and the options have not said.
pub(super) fn check_inputs(ir: &Ir, options: &ConvertOptions) -> Result<(), Error> {
    let Some(target) = options.target else { return Ok(()) };
    let keys: Vec<_> = Signature::all(ir).into_iter().map(|signature| signature.key).collect();
    if target == Target::Micro && keys.len() > 1 {
        return Err(Error::new(format!(
            "TFLite Micro runs one signature: choose among {} with --signature",
            keys.join(", ")
        )));
    }
    let open = |(name, _, input): (String, Op, _)| {
        let sizes = ir.shape(input).filter(|sizes| sizes.contains(&DYNAMIC))?;
        let size = |&size: &i64| if size == DYNAMIC { "N".into() } else { size.to_string() };
        let (sizes, target) = (sizes.iter().map(size).collect::<Vec<_>>().join(","), target.name());
        Some(
            format!("--target {target} needs fixed sizes: give --input-shape {name}={sizes}")
                .into(),
        )
    };
    let faults: Vec<_> = inputs(ir).into_iter().filter_map(open).collect();
    if faults.is_empty() { Ok(()) } else { Err(Error::of(faults)) }
}

/// What comes before quantization, so that the ops that it makes get ranges of their own.
pub(super) fn preparation(options: &ConvertOptions) -> Pipeline {
    let recurrent = match options.rnn {
        Rnn::Loop => Pipeline::default(),
        Rnn::Fused => Pipeline::of(&[&FUSE_LSTM]).followed_by(pipelines::optimize()),
        Rnn::Unrolled => Pipeline::of(&[&UNROLL_LOOPS]).followed_by(pipelines::optimize()),
    };
    let fits = has_consumer(options) && options.quantize.is_some();
    let to_integers = quantize::activation_bits(options).is_some().to_string();
    let fitted = match fits {
        true => for_consumer(recurrent, &FIT, options, &[("before-quantization", &to_integers)])
            .then(&[&CANONICALIZE, &CSE]),
        false => recurrent,
    };
    fitted.then_if(options.rnn != Rnn::Loop, &[&AVOID_FLOW_FAULTS])
}

/// What comes last, when each op has its final types.
pub(super) fn completion(options: &ConvertOptions) -> Pipeline {
    if !has_consumer(options) {
        return Pipeline::of(&[&AVOID_OVERWRITES]);
    }
    let fitted = for_consumer(Pipeline::default(), &FIT, options, &[]).then(&[
        &REMOVE_ROUND_TRIPS,
        &CANONICALIZE,
        &CSE,
        &AVOID_FLOW_FAULTS,
    ]);
    // A target lays out its buffers by itself.
    let fitted = fitted.then_if(options.target.is_none(), &[&AVOID_OVERWRITES]);
    for_consumer(fitted, &CHECK, options, &[])
}

fn for_consumer(
    pipeline: Pipeline,
    pass: &'static Pass,
    options: &ConvertOptions,
    more: &[(&'static str, &str)],
) -> Pipeline {
    let version = options.max_runtime_version.map(|it| it.to_string()).unwrap_or_default();
    let target = options.target.map_or("", Target::name);
    pipeline
        .then_with(pass, &[&[("target", target), ("max-runtime-version", &version)], more].concat())
}

/// Tells what the file asks of the device.
pub(super) fn account(ir: &Ir, options: &ConvertOptions, summary: &mut Summary) {
    if !matches!(options.format, Format::Tflite | Format::C) {
        return;
    }
    let functions: Vec<_> =
        Signature::with_functions(ir).into_iter().map(|entry| entry.1).collect();
    summary.peak_activation_bytes = tfmill_targets::peak_activation_bytes(ir, &functions);
    if !ir.find_all(ir.module(), "tfl.unidirectional_sequence_lstm").is_empty() {
        summary.notes.push(
            "a fused LSTM keeps its state between calls: reset it before each sequence, with \
             reset_all_variables() in LiteRT or Reset() in TFLite Micro"
                .into(),
        );
    } else if options.rnn == Rnn::Fused {
        summary.notes.push("--rnn fused found no LSTM to fuse".into());
    }
}
