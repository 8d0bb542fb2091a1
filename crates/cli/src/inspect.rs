//! `tfmill inspect`

use crate::convert::size;
use crate::held::Held;
use crate::selection::Selection;
use crate::terminal::{Failure, inform, printable, write_output};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use tfmill::{
    Convertibility, InspectOptions, Inspection, Metadata, ModelSource, Port, Signature,
    TensorMetadata,
};

#[derive(clap::Args)]
pub struct Args {
    /// Any model that `convert` reads
    model: PathBuf,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Also write a page that shows the graph
    #[arg(long, value_name = "FILE.html")]
    html: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub fn into_request(self, held: &Held) -> (ModelSource, InspectOptions) {
        let mut options = InspectOptions::default();
        crate::selection::select!(options, self.selection);
        options.html = self.html;
        (held.model(&self.model), options)
    }
}

pub fn execute(args: Args, held: &Held) -> Result<Inspection, Failure> {
    let (model, options) = args.into_request(held);
    Ok(tfmill::inspect(model, &options)?)
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (json, name) = (args.json, args.model.display().to_string());
    let found = execute(args, &Held::default())?;
    let text =
        if json { format!("{:#}", as_json(&found)) } else { printable(&as_text(&name, &found)) };
    write_output(Path::new("-"), (text + "\n").as_bytes())?;
    found.notes.iter().for_each(|note| inform(format_args!("note: {note}")));
    Ok(())
}

fn operators(found: &Inspection) -> usize {
    found.ops.iter().map(|op| op.count).sum()
}

fn as_text(name: &str, found: &Inspection) -> String {
    let mut parts = vec![format!(
        "{name}: {}, {}, {} operators, {} of weights, {} multiply-adds",
        found.format,
        size(found.bytes),
        operators(found),
        size(found.weight_bytes),
        amount(found.multiply_adds),
    )];
    for signature in &found.signatures {
        let sides = [("input", &signature.inputs), ("output", &signature.outputs)];
        let rows = sides.into_iter().flat_map(|(side, ports)| {
            ports.iter().map(move |it| {
                [side.into(), it.name.clone(), tensor(&it.dtype, it.shape.as_deref()), grid(it)]
            })
        });
        parts.push(format!("signature {}{}", signature.key, table(rows.collect(), [false; 4])));
    }
    if let Some(metadata) = &found.metadata {
        parts.push(format!("metadata\n  {}", metadata.in_words().join("\n  ")));
    }
    if !found.packed_files.is_empty() {
        let rows = found.packed_files.iter().map(|it| [size(it.bytes), it.name.clone()]);
        parts.push(format!("packed files{}", table(rows.collect(), [true, false])));
    }
    let unless_zero = |number: u64, spell: fn(u64) -> String| {
        if number == 0 { String::new() } else { spell(number) }
    };
    let ops = found.ops.iter().map(|op| {
        [
            op.name.clone(),
            op.count.to_string(),
            unless_zero(op.weight_bytes, size),
            unless_zero(op.multiply_adds, amount),
        ]
    });
    if !found.ops.is_empty() {
        let head = ["", "count", "weights", "multiply-adds"].map(String::from);
        parts.push(format!(
            "operators{}",
            table([head].into_iter().chain(ops).collect(), [false, true, true, true])
        ));
    }
    if !found.largest_weights.is_empty() {
        let rows = found
            .largest_weights
            .iter()
            .map(|it| [size(it.bytes), tensor(&it.dtype, Some(&it.shape)), it.name.clone()]);
        parts.push(format!("largest weights{}", table(rows.collect(), [true, false, false])));
    }
    parts.extend(found.conversion.as_ref().map(verdict));
    parts.join("\n\n")
}

fn verdict(conversion: &Convertibility) -> String {
    if conversion.converts() {
        return "converts to LiteRT's builtins".into();
    }
    let mut lines = vec!["does not convert to LiteRT's builtins".to_string()];
    lines.extend(conversion.errors.iter().map(|error| format!("  {error}")));
    for it in &conversion.blockers {
        let place = it.nodes.first().map(|node| format!(", first at '{node}'")).unwrap_or_default();
        lines.push(format!("  {} × {}{place}", it.count, it.op));
        lines.extend(it.reasons.iter().map(|reason| format!("    {reason}")));
        lines.extend(it.flag.map(|flag| format!("    {flag} lets it through")));
    }
    lines.join("\n")
}

/// Indented lines, each after a line break, with the columns aligned.
fn table<const N: usize>(rows: Vec<[String; N]>, is_number: [bool; N]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        // The formatter takes no width past 65,535, and no reader one past a screen.
        rows.iter().map(|row| row[column].chars().count().min(100)).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).zip(is_number).map(|((cell, width), is_number)| {
            if is_number { format!("  {cell:>width$}") } else { format!("  {cell:width$}") }
        });
        format!("\n{}", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// Such as `float32[?, 3]`.
fn tensor(dtype: &str, shape: Option<&[i64]>) -> String {
    let size = |&size: &i64| if size < 0 { "?".into() } else { size.to_string() };
    let sizes = shape.map(|sizes| sizes.iter().map(size).collect::<Vec<_>>().join(", "));
    format!("{dtype}[{}]", sizes.as_deref().unwrap_or("any rank"))
}

fn grid(port: &Port) -> String {
    let Some(grid) = &port.quantization else { return String::new() };
    match (grid.axis, &grid.scales[..], &grid.zero_points[..]) {
        (None, &[scale], [zero_point]) => {
            format!("scale {}, zero point {zero_point}", scale as f32)
        }
        (axis, scales, _) => format!("{} scales along axis {}", scales.len(), axis.unwrap_or(0)),
    }
}

fn amount(number: u64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let unit = units.into_iter().find(|unit| number as f64 >= unit.0);
    unit.map_or(number.to_string(), |(scale, name)| format!("{:.1} {name}", number as f64 / scale))
}

pub fn signature_as_json(signature: &Signature) -> Value {
    let port = |port: &Port| {
        let quantization = port
            .quantization
            .as_ref()
            .map(|it| json!({"scales": it.scales, "zero_points": it.zero_points, "axis": it.axis}));
        json!({"name": port.name, "shape": port.shape, "dtype": port.dtype, "quantization": quantization})
    };
    let ports = |ports: &[Port]| ports.iter().map(port).collect::<Value>();
    json!({"key": signature.key, "inputs": ports(&signature.inputs), "outputs": ports(&signature.outputs)})
}

fn metadata_as_json(it: &Metadata) -> Value {
    let tensor = |it: &TensorMetadata| json!({"name": it.name, "content": it.content, "mean": it.mean, "std": it.std, "labels": it.labels});
    json!({
        "name": it.name,
        "description": it.description,
        "version": it.version,
        "author": it.author,
        "license": it.license,
        "inputs": it.inputs.iter().map(tensor).collect::<Value>(),
        "outputs": it.outputs.iter().map(tensor).collect::<Value>(),
    })
}

pub fn as_json(found: &Inspection) -> Value {
    let ops = found.ops.iter().map(|it| {
        json!({
            "name": it.name,
            "count": it.count,
            "multiply_adds": it.multiply_adds,
            "weight_bytes": it.weight_bytes,
        })
    });
    let weights = found.largest_weights.iter().map(
        |it| json!({"name": it.name, "dtype": it.dtype, "shape": it.shape, "bytes": it.bytes}),
    );
    let packed = found.packed_files.iter().map(|it| json!({"name": it.name, "size": it.bytes}));
    let conversion = found.conversion.as_ref().map(|conversion| {
        let blockers = conversion.blockers.iter().map(|it| {
            json!({
                "op": it.op,
                "count": it.count,
                "nodes": it.nodes,
                "reasons": it.reasons,
                "flag": it.flag,
            })
        });
        json!({
            "converts": conversion.converts(),
            "blockers": blockers.collect::<Value>(),
            "errors": conversion.errors,
        })
    });
    json!({
        "format": found.format,
        "metadata": found.metadata.as_ref().map(metadata_as_json),
        "packed_files": packed.collect::<Value>(),
        "size": found.bytes,
        "signatures": found.signatures.iter().map(signature_as_json).collect::<Value>(),
        "operators": operators(found),
        "ops": ops.collect::<Value>(),
        "weight_bytes": found.weight_bytes,
        "largest_weights": weights.collect::<Value>(),
        "multiply_adds": found.multiply_adds,
        "conversion": conversion,
        "notes": found.notes,
    })
}
