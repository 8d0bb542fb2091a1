//! A node that has no graph around it, as a Select TF op of a `.tflite` file holds one.

use tfmill_ir::{Attr, Ir, OpState, intern};
use tfmill_tf::signature::{self, Trait};
use tfmill_tf_files::bail;
use tfmill_tf_files::proto::{FuncRef, GraphDef, NodeDef};

use super::node::add_implied_attrs;
use super::{Importer, Style, attrs};
use crate::Result;

/// The op for `node`, without operands. The functions that it mentions are only named.
pub fn lone_op(ir: &Ir, node: &NodeDef) -> Result<OpState> {
    let Some(signature) = signature::lookup(&node.op).filter(|it| it.has(Trait::Registered)) else {
        bail!("TensorFlow has no such op");
    };
    let (mut scratch, graph) = (Ir::new(ir.dialects()), GraphDef::default());
    let mut importer = Importer::new(&mut scratch, &graph, Style::Verbatim);
    let kind = importer.kind(&node.op)?;
    let mut state = OpState::new(kind.name).results(&importer.result_types(&kind, node)?);
    let symbol = &mut |function: &FuncRef| Ok(Attr::Symbol(intern(&function.name)));
    for attr in &node.attrs {
        let value = attrs::convert(attr.value.value.as_ref(), Style::Lean, symbol)?;
        state.attrs.set(intern(&attr.key), value);
    }
    add_implied_attrs(&kind, signature, node, &mut state.attrs)?;
    Ok(state)
}
