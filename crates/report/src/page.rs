//! The report: one HTML file with its styles, its scripts and the model as JSON.

use crate::lineage::MOST_SOURCES;
use crate::model::{Model, Node, Role, Source, Weight};
use crate::types;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::time::Duration;
use tfmill_ir::{Attr, Ir, Loc, Op, Type};

const FRAME: &str = include_str!("../page/frame.html");
const STYLE: &str = include_str!("../page/style.css");
/// They share one scope, in this order.
const SCRIPTS: [&str; 7] = [
    include_str!("../page/text.js"),
    include_str!("../page/layout.js"),
    include_str!("../page/drawing.js"),
    include_str!("../page/view.js"),
    include_str!("../page/details.js"),
    include_str!("../page/sections.js"),
    include_str!("../page/main.js"),
];

/// The elements of a constant are shown up to this many.
const MOST_ELEMENTS: usize = 8;
const LONGEST_ATTRIBUTE: usize = 200;

/// A step of a conversion.
pub struct Step {
    pub name: &'static str,
    pub time: Duration,
    /// How many operators it left, if it works on them.
    pub operators: Option<usize>,
}

/// How far the result of a quantized op is off, as a relative root mean square.
#[derive(Clone, Copy)]
pub struct LayerError {
    pub error: f64,
    /// How much more that is than the error of its inputs.
    pub added: f64,
}

/// Something that keeps a model from converting.
pub struct Obstacle {
    /// The kind of op that it is about, if any.
    pub op: Option<String>,
    pub explanation: Vec<String>,
}

/// What a page shows besides the model itself.
#[derive(Default)]
pub struct Page {
    pub title: String,
    /// What kind of model it is, in words.
    pub subtitle: String,
    pub file_bytes: u64,
    /// The most that activations take at one time.
    pub activation_bytes: Option<u64>,
    pub notes: Vec<String>,
    /// `None` if no conversion was tried.
    pub obstacles: Option<Vec<Obstacle>>,
    pub steps: Vec<Step>,
    pub errors: FxHashMap<Op, LayerError>,
    /// What [`crate::lineage`] found.
    pub lineage: FxHashMap<Op, Vec<String>>,
}

impl Page {
    pub fn html(&self, ir: &Ir, model: &Model) -> String {
        // Without a `<`, no name from the model can end the element or start a comment in it.
        let data = self.data(ir, model).to_string().replace('<', "\\u003c");
        let scripts = SCRIPTS.join("\n");
        format!(
            "{FRAME}<style>\n{STYLE}</style>\n\
             <script id=\"data\" type=\"application/json\">{data}</script>\n\
             <script type=\"module\">\n{scripts}</script>\n"
        )
    }

    fn data(&self, ir: &Ir, model: &Model) -> Value {
        let mut types = Types::default();
        let graphs = model.graphs.iter().map(|graph| {
            let nodes: Value = graph.nodes.iter().map(|it| self.node(ir, it, &mut types)).collect();
            json!({"name": graph.name, "isEntry": graph.is_entry, "nodes": nodes})
        });
        let graphs: Value = graphs.collect();
        let weights: Value = model.weights.iter().map(|it| weight(it, &mut types)).collect();
        let ops = model.op_totals().into_iter().map(|it| {
            json!({"kind": it.name, "count": it.count, "multiplyAdds": it.multiply_adds, "bytes": it.weight_bytes})
        });
        let steps = self.steps.iter().map(|it| {
            json!({"name": it.name, "seconds": it.time.as_secs_f64(), "operators": it.operators})
        });
        let obstacles = self.obstacles.as_ref().map(|all| {
            all.iter()
                .map(|it| json!({"kind": it.op, "explanation": it.explanation}))
                .collect::<Value>()
        });
        json!({
            "title": self.title,
            "subtitle": self.subtitle,
            "version": env!("CARGO_PKG_VERSION"),
            "fileBytes": self.file_bytes,
            "activationBytes": self.activation_bytes,
            "notes": self.notes,
            "obstacles": obstacles,
            "steps": steps.collect::<Value>(),
            "ops": ops.collect::<Value>(),
            "graphs": graphs,
            "weights": weights,
            "types": types.described,
        })
    }

    fn node(&self, ir: &Ir, node: &Node, types: &mut Types) -> Value {
        let inputs = node.inputs.iter().map(|source| match source {
            Source::Node { index, output } => json!({"node": index, "output": output}),
            Source::Weight(index) => json!({"weight": index}),
            Source::Absent => json!({}),
        });
        let mut described = json!({
            "kind": node.kind,
            "name": node.name,
            "inputs": inputs.collect::<Value>(),
            "outputs": node.outputs.iter().map(|&ty| types.number(ty)).collect::<Value>(),
            "multiplyAdds": node.multiply_adds,
            "bytes": node.weight_bytes,
        });
        let Role::Operator(op) = node.role else {
            described["isPort"] = true.into();
            return described;
        };
        described["graphs"] = json!(node.graphs);
        described["attributes"] = json!(attributes(ir, op));
        described["sources"] = json!(
            [self.lineage.get(&op).cloned().unwrap_or_default(), sources(ir.loc(op))].concat()
        );
        if let Some(LayerError { error, added }) = self.errors.get(&op) {
            // JSON has no infinity, and an error of 100 times the signal says as much.
            described["error"] = json!({"total": error.min(100.0), "added": added.min(100.0)});
        }
        described
    }
}

/// Each distinct type is described once.
#[derive(Default)]
struct Types {
    numbers: FxHashMap<Type, usize>,
    described: Vec<Value>,
}

impl Types {
    fn number(&mut self, ty: Type) -> usize {
        *self.numbers.entry(ty).or_insert_with(|| {
            self.described.push(types::describe(ty));
            self.described.len() - 1
        })
    }
}

fn weight(weight: &Weight, types: &mut Types) -> Value {
    let small = Some(&weight.elements).filter(|it| it.len() <= MOST_ELEMENTS);
    // As text, for JSON has no infinity and JavaScript no long integers.
    let values = small.and_then(|it| match it.to_i64s().filter(|_| !it.dtype().is_float()) {
        Some(integers) => Some(integers.iter().map(i64::to_string).collect::<Vec<_>>()),
        None => Some(it.to_f64s()?.iter().map(|&real| format!("{:?}", real as f32)).collect()),
    });
    json!({"name": weight.name, "type": types.number(weight.ty), "bytes": weight.bytes, "user": weight.user, "values": values})
}

fn attributes(ir: &Ir, op: Op) -> Vec<(&'static str, String)> {
    let is_noise =
        |name: &str| name.starts_with('_') || matches!(name, "device" | "qtype" | "custom_option");
    let spell = |attr: &Attr| match attr {
        Attr::Int(number, _) => number.to_string(),
        Attr::Float(number, _) => format!("{:?}", number.0 as f32),
        Attr::Str(text) => String::from_utf8_lossy(text).into(),
        Attr::Dense(ty, elements) if elements.len() > MOST_ELEMENTS => ty.to_string(),
        _ => attr.to_string(),
    };
    let shorten = |text: String| match text.char_indices().nth(LONGEST_ATTRIBUTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    };
    let shown = ir.attrs(op).iter().filter(|(name, _)| !is_noise(name));
    shown.map(|(name, attr)| (name, shorten(spell(attr)))).collect()
}

/// The nodes and the lines of code that an op was made from.
fn sources(loc: &Loc) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![loc]);
    while let Some(loc) = pending.pop().filter(|_| found.len() < MOST_SOURCES) {
        let source = match loc {
            Loc::Unknown => None,
            Loc::File { file, line, .. } => Some(format!("{file}:{line}")),
            Loc::Named(named) => {
                pending.push(&named.1);
                loc.node_name().map(String::from)
            }
            Loc::Fused(fused) => {
                pending.extend(fused.0.iter().rev());
                None
            }
            // The callers are the same for a whole function.
            Loc::CallSite(call) => {
                pending.push(&call.0);
                None
            }
        };
        found.extend(source.filter(|source| !found.contains(source)));
    }
    found
}
