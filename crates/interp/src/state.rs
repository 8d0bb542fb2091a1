//! Variables and lookup tables.

use crate::machine::Datum;
use rustc_hash::FxHashMap;
use tfmill_ir::{Bytes, Query, Scalar, Tensor, View, require};
use tfmill_kernels::index;
use tfmill_tensor::BinaryOp;
use tfmill_tfl as tfl;

#[derive(Clone, Default)]
pub struct State {
    variables: FxHashMap<String, Tensor>,
    tables: FxHashMap<String, FxHashMap<Bytes, Scalar>>,
}

fn key(scalar: Scalar) -> Bytes {
    match scalar {
        Scalar::String(text) => text,
        number => Bytes::copy_from_slice(&number.as_i64().unwrap_or_default().to_le_bytes()),
    }
}

impl State {
    /// `None` for other ops, and for operands that do not fit.
    pub fn run(&mut self, q: &Query, operands: &[Datum]) -> Option<Vec<Datum>> {
        let name = q.ir.name(q.op);
        let Some(Datum::Handle(handle)) = operands.first() else {
            return Some(vec![Datum::Handle(match name {
                tfl::Hashtable::NAME => q.get::<i64>("table_id")?.to_string(),
                tfl::VarHandle::NAME | "tf.VarHandleOp" | "tf.HashTableV2" => {
                    let [container, shared] =
                        ["container", "shared_name"].map(|it| q.str_attr(it).unwrap_or_default());
                    if shared.is_empty() {
                        q.op.index().to_string()
                    } else {
                        format!("{container}/{shared}")
                    }
                }
                _ => return None,
            })]);
        };
        let (held, table) = (self.variables.get(handle), self.tables.get(handle));
        let result = match name {
            tfl::ReadVariable::NAME | "tf.ReadVariableOp" => held?.clone(),
            "tf.VarIsInitializedOp" => Tensor::scalar(held.is_some()),
            "tf.ResourceGather" => {
                let batch = q.get("batch_dims")?;
                index::gather(held?, &q.constant(1)?, batch, batch).ok()?
            }
            tfl::HashtableSize::NAME => Tensor::vector(vec![table?.len() as i64]),
            "tf.LookupTableSizeV2" => Tensor::scalar(table?.len() as i64),
            tfl::HashtableFind::NAME | "tf.LookupTableFindV2" => {
                let (keys, default, table) = (q.constant(1)?, q.constant(2)?, table?);
                require!(default.len() == 1);
                let found = |it| table.get(&key(it)).cloned().unwrap_or_else(|| default.get(0));
                let found: Vec<_> = keys.iter().map(found).collect();
                Tensor::from_scalars(default.dtype(), keys.shape(), &found).ok()?
            }
            _ => return self.write(name, handle, q).map(|()| Vec::new()),
        };
        Some(vec![Datum::Tensor(result)])
    }

    fn write(&mut self, name: &str, handle: &str, q: &Query) -> Option<()> {
        let (held, given) = (self.variables.get(handle), q.constant(1)?);
        let value = match name {
            tfl::AssignVariable::NAME | "tf.AssignVariableOp" => given,
            "tf.AssignAddVariableOp" => held?.zip(BinaryOp::Add, &given).ok()?.evaluated(),
            "tf.AssignSubVariableOp" => held?.zip(BinaryOp::Sub, &given).ok()?.evaluated(),
            tfl::HashtableImport::NAME | "tf.LookupTableImportV2" | "tf.InitializeTableV2" => {
                let entries = given.iter().map(key).zip(q.constant(2)?.iter()).collect();
                self.tables.insert(handle.into(), entries);
                return Some(());
            }
            _ => return None,
        };
        self.variables.insert(handle.into(), value);
        Some(())
    }
}
