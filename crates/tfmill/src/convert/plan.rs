//! The options of a conversion, checked once and turned into what its stages need to know.

mod checks;
mod quantizing;

pub(super) use checks::doubts;
pub(crate) use quantizing::{End, Quantizing, Trial};

use super::{ConvertOptions, Format, Quantization, Rnn, Target};
use crate::Error;
use crate::frontend::Source;
use crate::pin::Batch;
use tfmill_metadata::Description;
use tfmill_targets::{Consumer, EDGE_TPU, GPU, MICRO, Runtime};

pub(crate) struct Plan<'a> {
    pub source: &'a Source,
    pub format: Format,
    pub batch: Option<Batch>,
    /// Whether some input gets a size that the model had left open.
    pub is_pinned: bool,
    pub consumer: Consumer,
    pub rnn: Rnn,
    pub select_tf_ops: bool,
    pub allow_custom_ops: bool,
    pub narrow_float64: bool,
    pub sparse: bool,
    pub quantizing: Option<Quantizing>,
    /// What the metadata is to say.
    pub description: Option<Description>,
}

impl<'a> Plan<'a> {
    /// Refuses the options that cannot be met, or that would have no effect.
    pub fn new(source: &'a Source, options: &ConvertOptions) -> Result<Plan<'a>, Error> {
        checks::check(options)?;
        if options.narrow_float64 && source.frontend.is_lowered {
            return Err(source.refusal("--narrow-float64"));
        }
        if source.frontend.is_lowered && quantizing::is_for_server(options) {
            return Err(source.refusal("--quantize with --to graphdef or --to stablehlo"));
        }
        let batch = batch(options);
        Ok(Plan {
            source,
            format: options.format,
            batch,
            is_pinned: batch.is_some() || !options.input_shapes.is_empty(),
            consumer: consumer(options),
            rnn: options.rnn,
            select_tf_ops: options.select_tf_ops,
            allow_custom_ops: options.allow_custom_ops,
            narrow_float64: options.narrow_float64,
            sparse: options.sparse,
            quantizing: Quantizing::new(options),
            description: super::describe::description(options)?,
        })
    }

    pub fn writes_litert(&self) -> bool {
        matches!(self.format, Format::Tflite | Format::C)
    }

    pub fn writes_stablehlo(&self) -> bool {
        self.format == Format::StableHlo
    }

    pub fn writes_graph(&self) -> bool {
        self.format == Format::GraphDef && !self.source.frontend.is_lowered
    }

    /// Whether `tf` ops become LiteRT's.
    pub fn lowers(&self) -> bool {
        self.writes_litert() && !self.source.frontend.is_lowered
    }

    /// Whether LiteRT's ops are read and written. Their control flow and state then have their
    /// final form, which the passes on `tf` ops would undo.
    pub fn reconverts(&self) -> bool {
        self.writes_litert() && self.source.frontend.is_lowered
    }

    /// Whether each signature becomes one function of ops on plain tensors.
    pub fn flattens(&self) -> bool {
        self.lowers() || self.writes_stablehlo() || self.serves()
    }

    /// Whether it quantizes a graph or StableHLO, whose ops are LiteRT's only meanwhile.
    pub fn serves(&self) -> bool {
        self.quantizes() && !self.writes_litert()
    }

    pub fn reshapes_loops(&self) -> bool {
        self.rnn != Rnn::Loop
    }

    /// Whether ops take the forms that XNNPACK runs fastest. Loops that are yet to be fused or
    /// unrolled must keep theirs.
    pub fn tunes(&self) -> bool {
        let is_for_xnnpack = self.writes_litert() && !self.has_target();
        is_for_xnnpack && !self.has_integer_activations() && !self.reshapes_loops()
    }

    pub fn has_consumer(&self) -> bool {
        self.has_target() || self.consumer.runtime.is_some()
    }

    pub fn has_target(&self) -> bool {
        self.consumer.target.is_some()
    }

    pub fn is_for_micro(&self) -> bool {
        self.consumer.target.is_some_and(|target| std::ptr::eq(target, &MICRO))
    }

    pub fn describes(&self) -> bool {
        self.description.is_some()
    }

    pub fn quantizes(&self) -> bool {
        self.quantizing.is_some()
    }

    /// Whether samples, if there are any, may change the weights.
    pub fn learns_from_samples(&self) -> bool {
        let learns = |it: &Quantizing| {
            matches!(it.trial, Trial::Samples(_)) && it.mode != Quantization::Fp16
        };
        self.quantizing.as_ref().is_some_and(learns)
    }

    pub fn has_integer_activations(&self) -> bool {
        self.quantizing.as_ref().is_some_and(|it| it.activation_bits.is_some())
    }
}

/// Targets take no open size, and a fused LSTM has a state for each of a fixed number of sequences.
fn batch(options: &ConvertOptions) -> Option<Batch> {
    let needs_one = options.target.is_some() || options.rnn == Rnn::Fused;
    let demanded = options.batch_size.map(|size| Batch { size: size.into(), is_demanded: true });
    demanded.or(needs_one.then_some(Batch { size: 1, is_demanded: false }))
}

fn consumer(options: &ConvertOptions) -> Consumer {
    let table = |target| match target {
        Target::Micro => &MICRO,
        Target::EdgeTpu => &EDGE_TPU,
        Target::Gpu => &GPU,
    };
    Consumer {
        target: options.target.map(table),
        runtime: options.max_runtime_version.map(|it| Runtime([it.major, it.minor, it.patch])),
    }
}
