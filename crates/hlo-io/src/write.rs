//! Writing `stablehlo` and `func` ops as an artifact. The container is the first version of MLIR's
//! bytecode, which every release reads.

mod buffer;
mod entries;

use crate::encoding::{MAGIC, PRODUCER, has, section};
use crate::{Version, vhlo};
use buffer::{Buffer, Numbered};
use entries::{Dialect, Entries};
use std::collections::HashMap;
use tfmill_ir::{Attrs, Block, Ir, Op, Result, Value, ensure};

/// An artifact for the release `target`: a module with these attributes and functions.
pub fn write(ir: &Ir, attrs: &Attrs, functions: &[Op], target: Version) -> Result<Vec<u8>> {
    let mut writer = Writer {
        ir,
        target,
        entries: Entries::default(),
        op_names: Numbered::default(),
        values: HashMap::new(),
        ops: Buffer::default(),
    };
    writer.module(attrs, functions)?;
    let Writer { mut entries, op_names, ops, .. } = writer;

    let mut dialects = Buffer::default();
    dialects.list(&[entries.string(b"builtin"), entries.string(b"vhlo")]);
    for (dialect, name) in op_names.items {
        dialects.varint(dialect as u64).list(&[entries.string(name.as_bytes())]);
    }
    let (sizes, data, strings) = entries.finish();

    let mut file = Buffer::default();
    file.bytes(MAGIC).varint(0).bytes(format!("{PRODUCER}{target}\0").as_bytes());
    for (id, content) in [
        (section::DIALECTS, dialects),
        (section::ENTRY_SIZES, sizes),
        (section::ENTRIES, data),
        (section::OPS, ops),
        (section::STRINGS, strings),
    ] {
        file.bytes(&[id as u8]).blob(&content.0);
    }
    Ok(file.0)
}

struct Writer<'a> {
    ir: &'a Ir,
    target: Version,
    entries: Entries,
    op_names: Numbered<(Dialect, &'static str)>,
    values: HashMap<Value, u64>,
    ops: Buffer,
}

impl Writer<'_> {
    fn module(&mut self, attrs: &Attrs, functions: &[Op]) -> Result {
        let name = self.op_names.number((Dialect::Builtin, "module"));
        let (loc, dict) = (self.entries.loc(None), self.entries.module_dict(attrs)?);
        self.ops.flagged(1, false).varint(name).bytes(&[has::ATTRS | has::REGIONS]);
        // One isolated region, of one block that defines no values.
        self.ops.varint(loc).varint(dict).flagged(1, true).varint(1).varint(0);
        self.ops.flagged(functions.len(), false);
        functions.iter().try_for_each(|&function| self.op(function, 0))
    }

    /// The values of the op's regions are numbered from `first`.
    fn op(&mut self, op: Op, first: u64) -> Result {
        self.op_itself(op).map_err(|fault| fault.or_at(self.ir, op))?;
        for &region in self.ir.regions(op) {
            let blocks = self.ir.blocks(region);
            ensure!(blocks.len() <= 1, "a region of several blocks cannot be written");
            self.ops.varint(blocks.len() as u64);
            blocks.iter().try_for_each(|&block| self.block(block, first))?;
        }
        Ok(())
    }

    fn op_itself(&mut self, op: Op) -> Result {
        let ir = self.ir;
        let (versioned, attrs) = vhlo::downgrade(ir, op, self.target)?;
        let types = ir.result_types(op).into_iter().map(|ty| self.entries.ty(ty));
        let types = types.collect::<Result<Vec<_>>>()?;
        let operands = ir.operands(op).iter().map(|value| self.values.get(value).copied());
        let operands: Vec<u64> =
            operands.collect::<Option<_>>().ok_or("uses an undefined value")?;
        let regions = ir.regions(op).len();
        let parts = has::ATTRS | has::RESULTS | has::OPERANDS;
        self.ops.varint(self.op_names.number((Dialect::Vhlo, versioned.name)));
        self.ops.bytes(&[if regions == 0 { parts } else { parts | has::REGIONS }]);
        self.ops.varint(self.entries.loc(ir.loc(op).node_name()));
        self.ops.varint(self.entries.dict(&attrs)?).list(&types).list(&operands);
        if regions > 0 {
            self.ops.flagged(regions, ir.is(op, "func.func"));
        }
        Ok(())
    }

    fn block(&mut self, block: Block, first: u64) -> Result {
        let (ir, args) = (self.ir, self.ir.args(block));
        let defined = args.iter().chain(ir.ops(block).flat_map(|op| ir.results(op)));
        let defined: Vec<Value> = defined.copied().collect();
        self.values.extend(defined.iter().copied().zip(first..));
        self.ops.varint(defined.len() as u64).flagged(ir.ops(block).count(), !args.is_empty());
        if !args.is_empty() {
            self.ops.varint(args.len() as u64);
        }
        for &arg in args {
            self.ops.varint(self.entries.ty(ir.ty(arg))?).varint(self.entries.loc(None));
        }
        ir.ops(block).try_for_each(|op| self.op(op, first + defined.len() as u64))
    }
}
