//! Telling the user of every node that does not convert, at once.

use std::collections::BTreeMap;
use std::fmt::Write;

use tfmill_onnx_files::Node;

/// Of the nodes that fail alike, so many are named.
const MOST_NAMED: usize = 3;

/// The names of the nodes, by their op, its opset and the reason.
#[derive(Default)]
pub struct Refusal(BTreeMap<(String, i64, String), Vec<String>>);

impl Refusal {
    pub fn add(&mut self, node: &Node, opset: i64, why: String) {
        self.0.entry((node.op.clone(), opset, why)).or_default().push(node.name.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn message(self) -> String {
        let mut text = match self.0.len() {
            1 => "1 op does not convert:".to_string(),
            count => format!("{count} ops do not convert:"),
        };
        for ((op, opset, why), mut nodes) in self.0 {
            let mut seen = rustc_hash::FxHashSet::default();
            nodes.retain(|name| seen.insert(name.clone()));
            let named = nodes[..nodes.len().min(MOST_NAMED)].join("', '");
            _ = write!(text, "\n  {op} of opset {opset} at '{named}'");
            if nodes.len() > MOST_NAMED {
                _ = write!(text, " and {} more", nodes.len() - MOST_NAMED);
            }
            _ = write!(text, "\n    {why}");
        }
        text
    }
}
