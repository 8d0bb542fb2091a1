//! The names of values and blocks, which may be used before they are defined.

use super::Parser;
use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Ir, Result, Type, Value};

/// `%name` or `%name#index`, not yet looked up.
#[derive(Clone, Copy)]
pub struct ValueRef<'a> {
    pub(super) name: &'a str,
    pub(super) index: usize,
    pub(super) offset: usize,
}

#[derive(Default)]
struct Scope<'a> {
    values: Vec<&'a str>,
    /// Each block, and where it was first used for as long as it has no label.
    blocks: FxHashMap<&'a str, (Block, Option<usize>)>,
}

pub(super) struct Names<'a> {
    defined: FxHashMap<&'a str, Vec<Value>>,
    /// Stand-ins for the values that have been used but not defined.
    awaited: FxHashMap<&'a str, Vec<(ValueRef<'a>, Value)>>,
    /// Owns the stand-ins.
    limbo: Block,
    scopes: Vec<Scope<'a>>,
}

impl Names<'_> {
    pub(super) fn new(ir: &mut Ir) -> Self {
        Names {
            defined: FxHashMap::default(),
            awaited: FxHashMap::default(),
            limbo: ir.new_block(&[]),
            scopes: Vec::new(),
        }
    }
}

impl<'a> Parser<'a> {
    pub fn value_ref(&mut self) -> Result<ValueRef<'a>> {
        let offset = self.offset();
        if !self.eat("%") {
            return Err(self.expected("a value"));
        }
        let name = self.suffix_id()?;
        let index = if self.eat("#") { self.integer()? } else { 0 };
        Ok(ValueRef { name, index, offset })
    }

    /// Any number of values with commas between them. A comma that no value follows is left.
    pub fn value_refs(&mut self) -> Result<Vec<ValueRef<'a>>> {
        let mut values = Vec::new();
        loop {
            let start = self.at;
            if !((values.is_empty() || self.eat(",")) && self.sees("%")) {
                self.at = start;
                return Ok(values);
            }
            values.push(self.value_ref()?);
        }
    }

    /// `%a, %b : type, type`, or nothing.
    pub fn typed_values(&mut self) -> Result<Vec<Value>> {
        let values = self.value_refs()?;
        if values.is_empty() {
            return Ok(Vec::new());
        }
        self.expect(":")?;
        let types = self.types()?;
        self.resolve_all(&values, &types)
    }

    pub fn resolve(&mut self, used: ValueRef<'a>, ty: Type) -> Result<Value> {
        if let Some(group) = self.names.defined.get(used.name) {
            return self.pick(group, used, ty);
        }
        let stand_in = self.ir.add_arg(self.names.limbo, ty);
        self.names.awaited.entry(used.name).or_default().push((used, stand_in));
        Ok(stand_in)
    }

    pub fn resolve_all(&mut self, used: &[ValueRef<'a>], types: &[Type]) -> Result<Vec<Value>> {
        if used.len() != types.len() {
            let message = format!("{} operands, but {} types for them", used.len(), types.len());
            return Err(self.error_at(self.at, message));
        }
        used.iter().zip(types).map(|(&used, &ty)| self.resolve(used, ty)).collect()
    }

    fn pick(&self, group: &[Value], used: ValueRef, ty: Type) -> Result<Value> {
        let ValueRef { name, index, offset } = used;
        let message = match group.get(index) {
            Some(&value) if self.ir.ty(value) == ty => return Ok(value),
            Some(&value) => format!("%{name} is used as {ty}, but is {}", self.ir.ty(value)),
            None => format!("%{name} has no result {index}"),
        };
        Err(self.error_at(offset, message))
    }

    pub(super) fn define(&mut self, named: ValueRef<'a>, group: Vec<Value>) -> Result {
        if self.names.defined.contains_key(named.name) {
            return Err(self.error_at(named.offset, format!("%{} is defined twice", named.name)));
        }
        for (used, stand_in) in self.names.awaited.remove(named.name).unwrap_or_default() {
            let value = self.pick(&group, used, self.ir.ty(stand_in))?;
            self.ir.replace_uses(stand_in, value);
        }
        self.names.defined.insert(named.name, group);
        self.names.scopes.last_mut().into_iter().for_each(|scope| scope.values.push(named.name));
        Ok(())
    }

    /// Fails if a value used at or after `offset` has no definition.
    pub(super) fn check_all_defined(&mut self, offset: usize) -> Result {
        let awaited = self.names.awaited.extract_if(|_, uses| uses[0].0.offset >= offset);
        match awaited.map(|(_, uses)| uses[0].0).min_by_key(|used| used.offset) {
            // After a syntax error, the definition may be in what was skipped.
            Some(used) if self.errors.is_empty() => {
                Err(self.error_at(used.offset, format!("%{} is not defined", used.name)))
            }
            _ => Ok(()),
        }
    }

    /// Runs `read` with names of its own, which are forgotten afterwards.
    pub(super) fn scoped(&mut self, read: impl FnOnce(&mut Self) -> Result) -> Result {
        self.names.scopes.push(Scope::default());
        let outcome = self.nested(read);
        let scope = self.names.scopes.pop().unwrap_or_default();
        for name in scope.values {
            self.names.defined.remove(name);
        }
        outcome?;
        match scope.blocks.iter().filter_map(|(name, block)| Some((block.1?, name))).min() {
            Some((offset, name)) => Err(self.error_at(offset, format!("^{name} is not defined"))),
            None => Ok(()),
        }
    }

    /// `^name`
    pub fn successor(&mut self) -> Result<Block> {
        self.block_name(false)
    }

    pub(super) fn block_name(&mut self, is_label: bool) -> Result<Block> {
        let offset = self.offset();
        self.expect("^")?;
        let name = self.suffix_id()?;
        let Some(scope) = self.names.scopes.last_mut() else {
            return Err(self.error_at(offset, "there are no blocks outside a region"));
        };
        let entry =
            scope.blocks.entry(name).or_insert_with(|| (self.ir.new_block(&[]), Some(offset)));
        if is_label && entry.1.take().is_none() {
            return Err(self.error_at(offset, format!("^{name} is defined twice")));
        }
        Ok(entry.0)
    }
}
