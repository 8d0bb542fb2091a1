//! Making ops at a place, with inferred types.

use crate::{Attr, Attrs, Block, Ir, Loc, Mapping, Name, Op, Position, Query, Region, Type, Value};

/// The description of an op to be made.
#[derive(Clone)]
#[must_use]
pub struct OpState {
    pub name: Name,
    pub operands: Vec<Value>,
    /// `None` leaves the types to the op's `infer` hook.
    pub results: Option<Vec<Type>>,
    pub attrs: Attrs,
    pub regions: Vec<Region>,
    pub successors: Vec<Block>,
}

impl OpState {
    pub fn new(name: Name) -> OpState {
        OpState::of(name, &[])
    }

    pub fn of(name: Name, operands: &[Value]) -> OpState {
        OpState {
            name,
            operands: operands.to_vec(),
            results: None,
            attrs: Attrs::new(),
            regions: Vec::new(),
            successors: Vec::new(),
        }
    }

    pub fn result(self, ty: Type) -> OpState {
        self.results(&[ty])
    }

    pub fn results(mut self, types: &[Type]) -> OpState {
        self.results.get_or_insert_default().extend(types);
        self
    }

    pub fn attr(mut self, name: Name, value: impl Into<Attr>) -> OpState {
        self.attrs.set(name, value);
        self
    }

    pub fn attrs(mut self, attrs: Attrs) -> OpState {
        self.attrs.extend(attrs);
        self
    }

    pub fn region(mut self, region: Region) -> OpState {
        self.regions.push(region);
        self
    }
}

/// An [`OpState`], or a view that describes one.
pub trait Build {
    fn state(self, builder: &mut Builder) -> OpState;
}

impl Build for OpState {
    fn state(self, _: &mut Builder) -> OpState {
        self
    }
}

/// Appends ops at a position, on behalf of a root op whose location they inherit.
/// Dereferences to the [`Ir`].
pub struct Builder<'a> {
    pub ir: &'a mut Ir,
    pub position: Position,
    pub loc: Loc,
    root: Op,
}

impl Ir {
    /// A builder just after the definition of `value`.
    pub fn builder_after(&mut self, value: Value) -> Builder<'_> {
        let position = match self.origin(value) {
            crate::Origin::Result(op, _) => Position::After(op),
            crate::Origin::Argument(block, _) => Position::Start(block),
        };
        Builder::new(self, position)
    }

    /// Gives every user of `value` what `wrap` makes of it instead.
    pub fn intercept(&mut self, value: Value, wrap: impl FnOnce(&mut Builder) -> Value) {
        let uses = self.uses(value).to_vec();
        let wrapped = wrap(&mut self.builder_after(value));
        uses.into_iter().for_each(|used| self.set_operand(used.op, used.index(), wrapped));
    }
}

impl<'a> Builder<'a> {
    pub fn new(ir: &'a mut Ir, position: Position) -> Builder<'a> {
        let root = match position {
            Position::Before(op) | Position::After(op) => op,
            Position::Start(block) | Position::End(block) => {
                ir.block_owner(block).unwrap_or(ir.module())
            }
        };
        Builder { loc: ir.loc(root).clone(), ir, position, root }
    }

    pub fn before(ir: &'a mut Ir, op: Op) -> Builder<'a> {
        Builder::new(ir, Position::Before(op))
    }

    pub fn after(ir: &'a mut Ir, op: Op) -> Builder<'a> {
        Builder::new(ir, Position::After(op))
    }

    pub fn at_start(ir: &'a mut Ir, block: Block) -> Builder<'a> {
        Builder::new(ir, Position::Start(block))
    }

    pub fn at_end(ir: &'a mut Ir, block: Block) -> Builder<'a> {
        Builder::new(ir, Position::End(block))
    }

    /// A builder for the end of another block, with the same root and location.
    pub fn inside(&mut self, block: Block) -> Builder<'_> {
        Builder {
            ir: self.ir,
            position: Position::End(block),
            loc: self.loc.clone(),
            root: self.root,
        }
    }

    /// The op that the builder was opened at; for a rule, the op being rewritten.
    pub fn root(&self) -> Op {
        self.root
    }

    /// The type of the root's first result, or `none`.
    pub fn root_type(&self) -> Type {
        self.ir.result_type(self.root).unwrap_or(Type::NONE)
    }

    /// Moves an existing op here.
    pub fn insert(&mut self, op: Op) {
        self.ir.place(op, self.position);
        if let Position::After(_) | Position::Start(_) = self.position {
            self.position = Position::After(op);
        }
    }

    pub fn insert_copy(&mut self, op: Op, mapping: &mut Mapping) -> Op {
        let copy = self.ir.clone_op(op, mapping);
        self.insert(copy);
        copy
    }

    /// Makes an op. Without stated result types it gets the inferred ones, or else no results.
    pub fn build(&mut self, op: impl Build) -> Op {
        let state = op.state(self);
        self.build_state(state)
    }

    fn build_state(&mut self, state: OpState) -> Op {
        let infer = state.results.is_none();
        let op = self.ir.create(state, self.loc.clone());
        self.insert(op);
        if infer {
            for ty in Query::new(self.ir, op).infer().unwrap_or_default() {
                self.ir.add_result(op, ty);
            }
        }
        op
    }

    /// Makes an op and returns its first result. If nothing can be inferred, that is an unranked
    /// tensor of the first operand's elements.
    pub fn emit(&mut self, op: impl Build) -> Value {
        let op = self.build(op);
        self.first_result(op)
    }

    fn first_result(&mut self, op: Op) -> Value {
        self.ir.result(op).unwrap_or_else(|| {
            let element = self.ir.operand(op, 0).map_or(Type::NONE, |value| self.ir.element(value));
            self.ir.add_result(op, Type::unranked(element))
        })
    }

    /// Makes an op with one result of exactly the type `ty`.
    pub fn emit_as(&mut self, ty: Type, op: impl Build) -> Value {
        let state = op.state(self).result(ty);
        self.emit(state)
    }

    /// Makes an op with one result whose elements are `element` and whose shape is inferred.
    pub fn emit_to(&mut self, element: Type, op: impl Build) -> Value {
        let value = self.emit_as(Type::unranked(element), op);
        let inferred = self.ir.defining_op(value).and_then(|op| Query::new(self.ir, op).infer());
        let shape = inferred.and_then(|types| types.first()?.shape());
        self.ir.set_type(value, Type::shaped(shape, element));
        value
    }

    /// Makes an op without attributes: `b.apply("tf.Mul", &[x, y])`.
    pub fn apply(&mut self, name: Name, operands: &[Value]) -> Value {
        self.emit(OpState::of(name, operands))
    }

    /// Makes a constant with the op that `dialect` uses for them, or else with `arith.constant`.
    pub fn constant_in(&mut self, dialect: &str, value: impl Into<Attr>) -> Value {
        let value = value.into();
        let ty = value.ty().unwrap_or(Type::NONE);
        let state = self.ir.dialect(dialect).and_then(|known| (known.constant)(value.clone(), ty));
        self.emit(
            state.unwrap_or_else(|| OpState::new("arith.constant").attr("value", value).result(ty)),
        )
    }

    /// Makes a constant as the root's dialect does.
    pub fn constant(&mut self, value: impl Into<Attr>) -> Value {
        self.constant_in(self.ir.dialect_name(self.root), value)
    }
}

impl std::ops::Deref for Builder<'_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        self.ir
    }
}

impl std::ops::DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Ir {
        self.ir
    }
}
