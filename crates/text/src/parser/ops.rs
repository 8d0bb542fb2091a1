//! Ops, blocks and regions.

use super::{Parser, ValueRef};
use crate::Syntax;
use tfmill_ir::{Attrs, Block, Loc, Op, OpDef, OpState, Position, Region, Result, Traits, Type};

/// The dialects whose prefix may be left out of a custom form.
const DEFAULT_DIALECTS: [&str; 2] = ["builtin", "func"];

/// A block argument that an op's custom form names before its region.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub name: ValueRef<'a>,
    pub ty: Type,
}

impl<'a> Parser<'a> {
    /// The location of the op being read, for the ops that its syntax implies.
    pub fn op_loc(&self) -> Loc {
        self.op_loc.clone()
    }

    /// Gives the op being read another location, unless one follows it.
    pub fn set_op_loc(&mut self, loc: Loc) {
        self.op_loc = loc;
    }

    /// An op with the names of its results.
    pub(super) fn named_op(&mut self, position: Position) -> Result {
        let start = self.offset();
        let mut groups = Vec::new();
        if self.sees("%") {
            groups = self.separated(|parser| {
                Ok((
                    parser.value_ref()?,
                    if parser.eat(":") { parser.integer::<u32>()? as usize } else { 1 },
                ))
            })?;
            self.expect("=")?;
        }
        let op = self.op()?;
        self.ir.place(op, position);
        let (mut results, named) =
            (self.ir.results(op).to_vec(), groups.iter().map(|group| group.1).sum::<usize>());
        if !groups.is_empty() && named != results.len() {
            return Err(self.error_at(
                start,
                format!("{named} results are named, but the op has {}", results.len()),
            ));
        }
        for (name, count) in groups {
            self.define(name, results.drain(..count).collect())?;
        }
        if self.ir.has(op, Traits::ISOLATED) { self.check_all_defined(start) } else { Ok(()) }
    }

    /// An op in generic or custom form, without result names. It is in no block yet.
    pub fn op(&mut self) -> Result<Op> {
        let start = self.offset();
        let loc = self.loc_at(start);
        let outer = std::mem::replace(&mut self.op_loc, loc);
        let state =
            self.nested(
                |parser| if parser.sees("\"") { parser.generic_op() } else { parser.custom_op() },
            );
        let loc = std::mem::replace(&mut self.op_loc, outer);
        let state = state.map_err(|error| match error.loc {
            Loc::Unknown => self.error_at(start, error.message),
            _ => error,
        })?;
        let op = self.ir.create(state, loc);
        self.trailing_loc(op)?;
        Ok(op)
    }

    fn generic_op(&mut self) -> Result<OpState> {
        let start = self.at;
        let name = self.name()?;
        let def = self.ir.lookup_def(name);
        if def.traits.any_of(Traits::UNKNOWN) {
            self.check_dialect(name.split('.').next().unwrap_or(name), start)?;
        }
        let mut state = OpState::new(def.name);
        let operands = self.delimited("(", ")", Self::value_ref)?;
        if self.sees("[") {
            state.successors = self.delimited("[", "]", Self::successor)?;
        }
        let properties = self.optional_properties()?;
        if self.sees("(") {
            state.regions = self.delimited("(", ")", |parser| parser.region(&[]))?;
        }
        state.attrs = self.optional_attr_dict()?;
        add_properties(def, &mut state.attrs, properties);
        self.operand_and_result_types(&operands, &mut state)?;
        Ok(state)
    }

    /// `: (types) -> types`, which completes the operands and results of `state`.
    pub fn operand_and_result_types(
        &mut self,
        operands: &[ValueRef<'a>],
        state: &mut OpState,
    ) -> Result {
        let start = self.offset();
        let Some((inputs, results)) = self.colon_type()?.as_function() else {
            return Err(self.error_at(start, "expected a function type"));
        };
        state.operands = self.resolve_all(operands, inputs)?;
        state.results = Some(results.to_vec());
        Ok(())
    }

    fn custom_op(&mut self) -> Result<OpState> {
        let start = self.at;
        let Some(name) = self.optional_word() else { return Err(self.error("expected an op")) };
        let mut def = self.ir.lookup_def(name);
        for dialect in DEFAULT_DIALECTS {
            if def.traits.any_of(Traits::UNKNOWN) && !name.contains('.') {
                def = self.ir.lookup_def(&format!("{dialect}.{name}"));
            }
        }
        let Some(syntax) = crate::builtin::syntax_of(def) else {
            let problem = if def.traits.any_of(Traits::UNKNOWN) {
                "is unknown"
            } else {
                "has no custom form"
            };
            return Err(
                self.error_at(start, format!("the op '{name}' {problem}; write it in quotes"))
            );
        };
        let mut state = OpState::new(def.name);
        let Syntax { parse, .. } = syntax;
        parse(self, &mut state)?;
        Ok(state)
    }

    /// `%name: type`
    pub fn argument(&mut self) -> Result<Argument<'a>> {
        Ok(Argument { name: self.value_ref()?, ty: self.colon_type()? })
    }

    /// `{ blocks }`. `args` are the entry block's if the op's syntax has named them already.
    pub fn region(&mut self, args: &[Argument<'a>]) -> Result<Region> {
        let region = self.ir.new_region();
        self.expect("{")?;
        self.scoped(|parser| {
            if !args.is_empty() || !(parser.sees("^") || parser.sees("}")) {
                let entry = parser.ir.new_block(&[]);
                parser.block_body(region, entry, args)?;
            }
            while parser.sees("^") {
                let block = parser.block_name(true)?;
                let argument = |parser: &mut Self| {
                    parser.argument().and_then(|arg| parser.optional_loc().map(|_| arg))
                };
                let args = if parser.sees("(") {
                    parser.delimited("(", ")", argument)?
                } else {
                    Vec::new()
                };
                parser.expect(":")?;
                parser.block_body(region, block, &args)?;
            }
            parser.expect("}")
        })?;
        Ok(region)
    }

    /// A region in which `{}` is one empty block.
    pub fn region_with_block(&mut self, args: &[Argument<'a>]) -> Result<(Region, Block)> {
        let region = self.region(args)?;
        Ok(match self.ir.entry(region) {
            Some(entry) => (region, entry),
            None => self.ir.new_body(&[]),
        })
    }

    /// Ends `block` with an op called `name` unless it has a terminator.
    pub fn ensure_terminator(&mut self, block: Block, name: &'static str) {
        if !self.ir.last(block).is_some_and(|last| self.ir.has(last, Traits::TERMINATOR)) {
            let terminator = self.ir.create(OpState::new(name), self.op_loc());
            self.ir.place(terminator, Position::End(block));
        }
    }

    fn block_body(&mut self, region: Region, block: Block, args: &[Argument<'a>]) -> Result {
        self.ir.insert_block(region, usize::MAX, block);
        for arg in args {
            let value = self.ir.add_arg(block, arg.ty);
            self.define(arg.name, vec![value])?;
        }
        while !matches!(self.peek(), None | Some(b'^' | b'}')) {
            self.statement(Position::End(block));
        }
        Ok(())
    }
}

fn add_properties(def: &OpDef, attrs: &mut Attrs, properties: Attrs) {
    if def.traits.any_of(Traits::UNKNOWN) && !properties.is_empty() {
        attrs.set(crate::UNKNOWN_PROPERTIES, properties);
    } else {
        attrs.extend(properties);
    }
}
