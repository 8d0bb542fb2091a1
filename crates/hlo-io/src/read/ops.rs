//! Decoding ops, blocks and regions.

use super::cursor::{Cursor, at, damaged};
use super::entries::Decoder;
use super::tables::{Tables, flagged_if};
use crate::encoding::{has, since};
use crate::vhlo::{self, Versioned};
use tfmill_ir::{
    Attrs, Block, Ir, Name, Op, OpState, Position, Region, Result, Value, bail, ensure, intern,
};

const DEEPEST: usize = 64;

/// What an op's name stands for.
#[derive(Clone, Copy)]
enum Meaning {
    Module,
    Versioned(&'static Versioned),
    /// It only speaks of devices: its results are its operands.
    Sharding,
}

fn meaning((dialect, name): (Name, Name)) -> Result<Meaning> {
    Ok(match (dialect, name, vhlo::lookup(name)) {
        ("builtin", "module", _) => Meaning::Module,
        ("builtin", "unrealized_conversion_cast", _) => Meaning::Sharding,
        ("sdy", "mesh" | "sharding_constraint" | "reshard", _) => Meaning::Sharding,
        ("vhlo", _, Some(op)) => Meaning::Versioned(op),
        _ => bail!("the op '{dialect}.{}' is not supported", name.escape_debug()),
    })
}

struct Reader<'a> {
    ir: &'a mut Ir,
    tables: &'a Tables,
    decoder: Decoder<'a>,
    meanings: Vec<Meaning>,
    /// The values in sight. Each open region has set aside a run of them.
    values: Vec<Option<Value>>,
    /// The next of the innermost region's run.
    next: usize,
    depth: usize,
}

pub fn module(ir: &mut Ir, tables: &Tables, mut cursor: Cursor) -> Result<Op> {
    let meanings = tables.op_names.iter().map(|&name| meaning(name)).collect::<Result<_>>()?;
    let (_, top) = ir.new_body(&[]);
    let decoder = Decoder::new(tables);
    let mut reader =
        Reader { ir, tables, decoder, meanings, values: Vec::new(), next: 0, depth: 0 };
    reader.block(&mut cursor, top, false)?;
    let module = ir.first(top).filter(|&op| ir.is(op, "builtin.module")).ok_or_else(damaged)?;
    ir.detach(module);
    Ok(module)
}

impl Reader<'_> {
    fn define(&mut self, value: Value) -> Result {
        *self.values.get_mut(self.next).ok_or_else(damaged)? = Some(value);
        self.next += 1;
        Ok(())
    }

    fn region(&mut self, cursor: &mut Cursor, of_function: bool) -> Result<Region> {
        match cursor.varint()? {
            0 => return Ok(self.ir.new_region()),
            count => ensure!(count == 1, "regions of {count} blocks are not supported"),
        }
        let (count, outer) = (cursor.varint()? as usize, (self.values.len(), self.next));
        if self.depth == DEEPEST || count > self.tables.file.len() {
            return Err(damaged());
        }
        self.next = self.values.len();
        self.values.resize(self.next + count, None);
        let (region, block) = self.ir.new_body(&[]);
        self.depth += 1;
        self.block(cursor, block, of_function)?;
        self.depth -= 1;
        self.values.truncate(outer.0);
        self.next = outer.1;
        Ok(region)
    }

    fn block(&mut self, cursor: &mut Cursor, block: Block, of_function: bool) -> Result {
        let (op_count, has_args) = cursor.flagged()?;
        let version = self.tables.version;
        if has_args {
            let args = cursor.list(|cursor| {
                let (ty, has_loc) = flagged_if(cursor, version >= since::OPTIONAL_LOCATIONS)?;
                if has_loc || version < since::OPTIONAL_LOCATIONS {
                    cursor.varint()?;
                }
                let arg = self.ir.add_arg(block, self.decoder.type_at(ty)?);
                self.define(arg)
            })?;
            if version >= since::USE_ORDERS && cursor.byte()? != 0 {
                skip_use_orders(cursor, args.len())?;
            }
        }
        (0..op_count).try_for_each(|_| self.op(cursor, block, of_function))
    }

    fn op(&mut self, cursor: &mut Cursor, block: Block, in_function: bool) -> Result {
        let (meaning, parts) = (*at(&self.meanings, cursor.varint()?)?, cursor.byte()?);
        let (decoder, has) = (self.decoder, |part: u8| parts & part != 0);
        let loc = decoder.loc_at(cursor.varint()?)?;
        let dict = has(has::ATTRS).then(|| cursor.varint()).transpose()?;
        let properties = has(has::PROPERTIES).then(|| cursor.varint()).transpose()?;
        let (name, attrs) = self.name_and_attrs(meaning, dict, properties, in_function)?;
        let mut state = OpState::new(name).attrs(attrs);
        let results = has(has::RESULTS).then(|| cursor.list(|it| decoder.ty(it))).transpose()?;
        let results = results.unwrap_or_default();
        if has(has::OPERANDS) {
            state.operands =
                cursor.list(|it| at(&self.values, it.varint()?)?.ok_or_else(damaged))?;
        }
        ensure!(!has(has::SUCCESSORS), "branches between blocks are not supported");
        if has(has::USE_ORDERS) {
            skip_use_orders(cursor, results.len())?;
        }
        if has(has::REGIONS) {
            state.regions = self.regions(cursor, name == "func.func")?;
        }
        let values = if let Meaning::Sharding = meaning {
            state.operands
        } else {
            let op = self.ir.create(state.results(&results), loc);
            self.ir.place(op, Position::End(block));
            self.ir.results(op).to_vec()
        };
        values.into_iter().try_for_each(|value| self.define(value))
    }

    fn regions(&mut self, cursor: &mut Cursor, of_function: bool) -> Result<Vec<Region>> {
        let (count, is_isolated) = cursor.flagged()?;
        let outer = is_isolated.then(|| std::mem::take(&mut self.values));
        let mut section = None;
        if is_isolated && self.tables.version >= since::NESTED_SECTIONS {
            section = Some(Cursor::new(cursor.section(&self.tables.file)?.1));
        }
        let cursor = section.as_mut().unwrap_or(cursor);
        let regions = (0..count).map(|_| self.region(cursor, of_function)).collect();
        if let Some(outer) = outer {
            self.values = outer;
        }
        regions
    }

    fn name_and_attrs(
        &self,
        meaning: Meaning,
        dict: Option<u64>,
        properties: Option<u64>,
        in_function: bool,
    ) -> Result<(Name, Attrs)> {
        let dict = || match dict {
            Some(index) => self.decoder.attr_at(index)?.get().ok_or_else(damaged),
            None => Ok(Attrs::new()),
        };
        let op = match meaning {
            Meaning::Sharding => return Ok(("", Attrs::new())),
            Meaning::Module => return Ok(("builtin.module", dict()?)),
            Meaning::Versioned(op) => op,
        };
        let mut attrs: Attrs = dict()?;
        if let Some(index) = properties {
            let mut cursor = Cursor::new(at(&self.tables.properties, index)?.clone());
            for &name in &op.attrs {
                let index = cursor.varint()?;
                if !vhlo::is_hint(name) {
                    attrs.set(name, self.decoder.attr_at(index)?);
                }
            }
        }
        let name = match op.mnemonic {
            "func" => "func.func",
            "call" => "func.call",
            "return" if in_function => "func.return",
            mnemonic => intern(&format!("stablehlo.{mnemonic}")),
        };
        Ok((name, vhlo::upgrade(op, attrs)?))
    }
}

/// The order of a value's uses means nothing here.
fn skip_use_orders(cursor: &mut Cursor, values: usize) -> Result {
    for _ in 0..if values > 1 { cursor.varint()? } else { 1 } {
        if values > 1 {
            cursor.varint()?;
        }
        for _ in 0..cursor.flagged()?.0 {
            cursor.varint()?;
        }
    }
    Ok(())
}
