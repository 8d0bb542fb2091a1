//! What a conversion made.

use crate::{Diagnostic, Error, OutputError};
use std::time::Duration;
use tfmill_ir::{Attrs, Ir, Op, Type, Value};

/// What [`crate::convert`] made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The size of the file.
    pub bytes: u64,
    /// The number of operators in it.
    pub operators: usize,
    /// The most bytes that activations take at one time, for a `.tflite` whose sizes are all fixed.
    pub peak_activation_bytes: Option<u64>,
    /// Its entry points.
    pub signatures: Vec<Signature>,
    /// The TensorFlow ops that it runs through the Flex delegate.
    pub select_tf_ops: Vec<String>,
    /// The custom ops that the runtime must be given.
    pub custom_ops: Vec<String>,
    /// The error of each output on the samples, if a quantized model was given some.
    pub errors: Vec<OutputError>,
    /// The number of samples that the errors were measured on.
    pub checked_samples: usize,
    /// The ops that have more precision than the mode of quantization gives.
    pub raised: Vec<RaisedOp>,
    /// The width of each layer's weights, if the model was quantized.
    pub layers: Vec<LayerWidth>,
    /// The choices that were made for the user, in words.
    pub notes: Vec<String>,
    /// What may surprise.
    pub warnings: Vec<Diagnostic>,
    /// Each pass that ran, and how long it took.
    pub timings: Vec<(&'static str, Duration)>,
}

/// An op that rounding would have harmed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RaisedOp {
    /// The name of its node.
    pub node: String,
    /// Its kind, such as `tfl.add`.
    pub op: String,
    /// `8 bits`, `16 bits` or `float`.
    pub precision: String,
    /// Why, in words.
    pub reason: String,
}

/// A convolution or a dense layer of a quantized model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerWidth {
    /// The name of its node.
    pub node: String,
    /// Its kind, such as `tfl.conv_2d`.
    pub op: String,
    /// The number of its weights.
    pub weights: u64,
    /// The bits that each of them is stored in: 4, 8, 16 or 32.
    pub bits: u32,
}

/// An entry point of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// Its key, such as `serving_default`.
    pub key: String,
    /// Its inputs, in order.
    pub inputs: Vec<Port>,
    /// Its outputs, in order.
    pub outputs: Vec<Port>,
}

/// An input or output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// Its name in the signature.
    pub name: String,
    /// Its sizes, with -1 for an open one; `None` if even the rank is open.
    pub shape: Option<Vec<i64>>,
    /// The type of its elements, such as `float32`, `int8` or `string`.
    pub dtype: String,
    /// What its integers stand for, if it is quantized.
    pub quantization: Option<Grid>,
}

/// A stored integer `q` stands for `scale * (q - zero_point)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grid {
    /// One scale, or one for each position along `axis`.
    pub scales: Vec<f64>,
    /// As many as there are scales.
    pub zero_points: Vec<i64>,
    /// The axis of the channels, if each has a scale of its own.
    pub axis: Option<usize>,
}

impl Port {
    fn new(name: &str, ty: Type) -> Port {
        let quantization = ty.quant().map(|quant| {
            let (scales, zero_points) = quant.grids().into_iter().unzip();
            Grid { scales, zero_points, axis: quant.axis() }
        });
        let (shape, dtype) = (ty.shape().map(Into::into), tfmill_report::element_name(ty));
        Port { name: name.into(), shape, dtype, quantization }
    }
}

impl Summary {
    /// The error of each output as a line of text.
    pub fn errors_in_words(&self) -> Vec<String> {
        let (samples, plural) =
            (self.checked_samples, if self.checked_samples == 1 { "" } else { "s" });
        let line = |OutputError { signature, name, error, .. }: &OutputError| {
            let of =
                if self.signatures.len() > 1 { format!(" of {signature}") } else { String::new() };
            format!("error of {name}{of}: {error:.4} on {samples} sample{plural}")
        };
        self.errors.iter().map(line).collect()
    }

    pub(super) fn add(&mut self, report: crate::Report) {
        self.warnings.extend(report.diagnostics);
        self.notes.extend(report.notes);
        self.timings.extend(report.timings);
    }
}

/// An input of an entry point, as the module has it.
pub(crate) struct Argument {
    pub name: String,
    pub function: Op,
    pub value: Value,
}

impl Signature {
    pub(crate) fn all_inputs(ir: &Ir) -> Vec<Argument> {
        let of_function = |(signature, function): (Signature, Op)| {
            let inputs = signature.inputs.into_iter().zip(ir.function_args(function));
            inputs.map(move |(port, &value)| Argument { name: port.name, function, value })
        };
        Signature::with_functions(ir).into_iter().flat_map(of_function).collect()
    }

    pub(crate) fn all(ir: &Ir) -> Vec<Signature> {
        Signature::with_functions(ir).into_iter().map(|(signature, _)| signature).collect()
    }

    pub(crate) fn with_functions(ir: &Ir) -> Vec<(Signature, Op)> {
        let calls = ir.find_all(ir.module(), "tfl.call_once").into_iter();
        let initializers: Vec<_> =
            calls.map(|it| ir.str_attr(it, "session_init_function")).collect();
        let is_entry = |&function: &Op| !initializers.contains(&ir.symbol_name(function));
        let functions = ir.functions(ir.module()).into_iter().filter(is_entry);
        functions.filter_map(|function| Some((Signature::of(ir, function)?, function))).collect()
    }

    /// The one with this key. Without a key, the only one or else `serving_default`.
    pub(crate) fn choose<'a>(
        all: &'a [(Signature, Op)],
        key: Option<&str>,
    ) -> Result<&'a (Signature, Op), Error> {
        if let (None, [only]) = (key, all) {
            return Ok(only);
        }
        let key = key.unwrap_or("serving_default");
        all.iter().find(|(signature, _)| signature.key == key).ok_or_else(|| {
            let keys: Vec<_> = all.iter().map(|(signature, _)| signature.key.as_str()).collect();
            Error::new(format!("the model has no signature '{key}'; it has [{}]", keys.join(", ")))
        })
    }

    fn of(ir: &Ir, function: Op) -> Option<Signature> {
        let entry: Attrs = ir.get(function, "tf.entry_function")?;
        tfmill_ir::require!(!ir.attrs(function).contains("tf_saved_model.initializer_type"));
        let exported: Option<Vec<String>> = ir.get(function, "tf_saved_model.exported_names");
        let key =
            exported.and_then(|mut names| names.pop()).or_else(|| ir.get(function, "sym_name"))?;
        let ports = |side, types: &[Type], attrs: fn(&Ir, Op, usize) -> &Attrs| {
            let tensors =
                entry.get(side).and_then(|names| names.as_str()).unwrap_or_default().split(',');
            let port = |(index, (ty, tensor)): (usize, (&Type, &str))| {
                let path = attrs(ir, function, index).get("tf_saved_model.index_path");
                let name =
                    path.and_then(|path| path.as_array()?.first()?.as_str()).unwrap_or(tensor);
                Port::new(name, *ty)
            };
            types.iter().zip(tensors).enumerate().map(port).collect()
        };
        let (inputs, outputs) = ir.signature(function);
        Some(Signature {
            key,
            inputs: ports("inputs", inputs, Ir::arg_attrs),
            outputs: ports("outputs", outputs, Ir::result_attrs),
        })
    }
}
