//! What all nodes of one op type have in common.

use std::rc::Rc;

use tfmill_ir::{Attr, Attrs, Name, intern};
use tfmill_tf::signature::{self, Arg, ArgType, DataType, Literal, Signature, Trait};
use tfmill_tf_files::proto::{ArgDef, NodeDef, OpList, TensorProto, Value};
use tfmill_tf_files::{Message, bail, error};

use super::attrs::tensor_attr;
use super::{Importer, Style};
use crate::Result;

/// No real node has a longer list of outputs.
const MAX_LIST_LENGTH: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It becomes a `tf` op in an island.
    Plain,
    /// Its op type is the name of a library function.
    Call,
    /// It becomes a `tf_executor` op.
    ControlFlow,
}

pub(super) struct Kind {
    /// The name of the MLIR op.
    pub name: Name,
    pub role: Role,
    /// TensorFlow's own description of the op type.
    pub signature: Option<&'static Signature>,
    /// `None` for a custom op that nothing describes.
    pub outputs: Option<Vec<Arg>>,
    /// The attributes that the op's types stand for.
    pub derived: &'static [&'static str],
    /// What each op gets before its node's own attributes.
    pub defaults: Attrs,
}

/// The ops that tables had before resources, and their successors, which take the same inputs.
const OLD_TABLE_OPS: [&str; 7] = [
    "HashTable",
    "InitializeTable",
    "InitializeTableFromTextFile",
    "LookupTableFind",
    "LookupTableImport",
    "LookupTableSize",
    "MutableHashTable",
];

impl Importer<'_> {
    pub(super) fn kind(&mut self, op: &str) -> Result<Rc<Kind>> {
        if let Some(kind) = self.kinds.get(op) {
            return Ok(kind.clone());
        }
        let kind = Rc::new(self.describe(op)?);
        self.kinds.insert(intern(op), kind.clone());
        Ok(kind)
    }

    fn describe(&mut self, op: &str) -> Result<Kind> {
        let undescribed = |name, role, outputs| Kind {
            name,
            role,
            signature: None,
            outputs,
            derived: &[],
            defaults: Attrs::new(),
        };
        if op.is_empty() {
            bail!("it has no op type");
        }
        if self.library.contains(op) {
            let callee = self.library.decode(op)?.signature;
            let outputs = args(&callee.outputs)?;
            // A legacy call counts as having no effects.
            let (name, defaults) = match self.style {
                Style::Lean if callee.is_stateful => {
                    ("tf.StatefulPartitionedCall", call_defaults())
                }
                _ => ("tf.LegacyCall", Attrs::new().with("_disable_call_shape_inference", false)),
            };
            return Ok(Kind { defaults, ..undescribed(name, Role::Call, Some(outputs)) });
        }
        if self.style == Style::Lean && OLD_TABLE_OPS.contains(&op) {
            return self.describe(&format!("{op}V2"));
        }
        let Some(signature) = signature::lookup(op).filter(|found| found.has(Trait::Registered))
        else {
            let outputs = self.custom_outputs(op)?;
            return Ok(undescribed(intern(&format!("tf.{op}")), Role::Plain, outputs));
        };

        let mut defaults = Attrs::new();
        let (unref, stateful) = (op.trim_start_matches("Ref"), op.trim_start_matches("Stateless"));
        let (name, role) = match (unref, stateful) {
            (
                "Enter" | "Exit" | "Merge" | "Switch" | "_SwitchN" | "LoopCond" | "ControlTrigger",
                _,
            ) => (format!("tf_executor.{unref}"), Role::ControlFlow),
            ("NextIteration", _) => ("tf_executor.NextIteration.Sink".into(), Role::ControlFlow),
            (_, "If" | "While" | "Case") => {
                defaults.set("is_stateless", stateful != op);
                (format!("tf.{stateful}"), Role::Plain)
            }
            _ => (format!("tf.{op}"), Role::Plain),
        };
        let in_mlir = name.strip_prefix("tf.").and_then(signature::lookup);
        let derived = in_mlir.map_or(&[][..], |found| &found.derived);
        // One that is fed is never imported.
        let is_copy = self.style == Style::Lean && op == "PlaceholderWithDefault";
        let name = if is_copy { "tf.Identity".into() } else { name };
        for attr in signature.attrs.iter().filter(|attr| !derived.contains(&attr.name)) {
            if let Some(default) = attr.default.as_ref().and_then(default_attr) {
                defaults.set(attr.name, default);
            }
        }
        let outputs = Some(signature.outputs.clone());
        Ok(Kind {
            name: intern(&name),
            role,
            signature: Some(signature),
            outputs,
            derived,
            defaults,
        })
    }

    fn custom_outputs(&mut self, op: &str) -> Result<Option<Vec<Arg>>> {
        if self.decoded_op_list.is_none() {
            self.decoded_op_list = Some(OpList::decode(self.op_list.clone())?);
        }
        let mut ops = self.decoded_op_list.iter().flat_map(|list| &list.ops);
        ops.find(|def| def.name == op).map(|def| args(&def.outputs)).transpose()
    }
}

pub(crate) fn call_defaults() -> Attrs {
    ["config", "config_proto", "executor_type"].into_iter().map(|name| (name, "".into())).collect()
}

fn args(defs: &[ArgDef]) -> Result<Vec<Arg>> {
    let attr = |name: &String| (!name.is_empty()).then(|| intern(name));
    let arg = |def: &ArgDef| {
        let fixed = usize::try_from(def.dtype).ok().and_then(|number| DataType::ALL.get(number));
        let ty = (attr(&def.type_attr).map(ArgType::Attr))
            .or(attr(&def.type_list_attr).map(ArgType::ListAttr))
            .or(fixed.copied().map(ArgType::Fixed))
            .ok_or_else(|| error!("the output '{}' has an unknown type", def.name))?;
        Ok(Arg {
            name: intern(&def.name),
            ty,
            number_attr: attr(&def.number_attr),
            is_ref: def.is_ref,
        })
    };
    defs.iter().map(arg).collect()
}

/// `None` for a function or a type that is unset.
fn default_attr(literal: &Literal) -> Option<Attr> {
    match literal {
        Literal::Func(_) => None,
        Literal::Tensor(encoded) => {
            tensor_attr(&TensorProto::decode(&encoded[..]).ok()?, Style::Lean).ok()
        }
        _ => literal.to_attr(),
    }
}

impl Kind {
    fn default(&self, attr: &str) -> Result<&'static Literal> {
        let default = self.signature.and_then(|signature| signature.attr(attr)?.default.as_ref());
        default.ok_or_else(|| error!("its attribute '{attr}' is missing or of the wrong kind"))
    }

    /// The number of the type that a `type` attribute of `node` has.
    pub fn type_attr(&self, node: &NodeDef, attr: &str) -> Result<i32> {
        match node.attr(attr) {
            Some(Value::Type(number)) => Ok(*number),
            _ => self.default(attr).map(type_number),
        }
    }

    /// Calls `visit` with the type number of each tensor that `arg` stands for on `node`.
    pub fn each_type(&self, node: &NodeDef, arg: &Arg, visit: &mut dyn FnMut(i32)) -> Result<()> {
        let number = match arg.ty {
            ArgType::Fixed(ty) => ty as i32,
            ArgType::Attr(attr) => self.type_attr(node, attr)?,
            ArgType::ListAttr(attr) => {
                match node.attr(attr) {
                    Some(Value::List(list)) => list.types.iter().copied().for_each(visit),
                    _ => {
                        if let Literal::List(types) = self.default(attr)? {
                            types.iter().map(type_number).for_each(visit);
                        }
                    }
                }
                return Ok(());
            }
        };
        (0..self.repeats(node, arg)?).for_each(|_| visit(number));
        Ok(())
    }

    fn repeats(&self, node: &NodeDef, arg: &Arg) -> Result<usize> {
        let Some(attr) = arg.number_attr else { return Ok(1) };
        let count = match node.attr(attr) {
            Some(Value::Int(count)) => *count,
            _ => {
                if let Literal::Int(count) = self.default(attr)? {
                    *count
                } else {
                    0
                }
            }
        };
        let count = usize::try_from(count).ok().filter(|&count| count <= MAX_LIST_LENGTH);
        count.ok_or_else(|| error!("its attribute '{attr}' is out of range"))
    }

    /// How many tensors `arg` stands for on `node`.
    pub fn length(&self, node: &NodeDef, arg: &Arg) -> Result<usize> {
        match arg.ty {
            ArgType::ListAttr(_) => {
                let mut count = 0;
                self.each_type(node, arg, &mut |_| count += 1)?;
                Ok(count)
            }
            _ => self.repeats(node, arg),
        }
    }

    /// The index, among all the outputs of `node`, at which its output `port` begins.
    pub fn output_start(&self, node: &NodeDef, port: &str) -> Result<usize> {
        let Some(outputs) = &self.outputs else {
            bail!("nothing in the file describes the outputs of the custom op {}", node.op);
        };
        let Some(position) = outputs.iter().position(|arg| arg.name == port) else {
            bail!("node '{}' has no output '{port}'", node.name);
        };
        outputs[..position].iter().map(|arg| self.length(node, arg)).sum()
    }
}

fn type_number(literal: &Literal) -> i32 {
    if let Literal::Type(ty) = literal { *ty as i32 } else { 0 }
}
