//! Describing an op, and making it.

use std::convert::Infallible;

use tfmill_ir::{Attr, Attrs, Ir, Name, Op, OpState, Type};

use crate::{Graph, Vocabulary};

/// An op that is being described.
#[must_use]
pub struct Draft<'g, V: Vocabulary> {
    graph: Graph<'g, V>,
    pub(crate) state: OpState,
    spell_defaults: bool,
}

impl<'g, V: Vocabulary> Draft<'g, V> {
    pub(crate) fn new(graph: Graph<'g, V>, state: OpState) -> Self {
        Draft { graph, state, spell_defaults: true }
    }

    pub fn attr(mut self, name: Name, value: impl Into<Attr>) -> Self {
        self.state.attrs.set(name, value);
        self
    }

    pub fn attrs(mut self, attrs: Attrs) -> Self {
        self.state.attrs.extend(attrs);
        self
    }

    /// Adds a region of one block, whose `terminator` takes what `body` makes of the arguments.
    pub fn region(
        self,
        args: &[Type],
        terminator: Name,
        body: impl FnOnce(&[V::Expr<'g>]) -> Vec<V::Expr<'g>>,
    ) -> Self {
        let Ok(draft) = self.try_region::<Infallible>(args, terminator, |args| Ok(body(args)));
        draft
    }

    /// As [`Draft::region`], for a body that may fail.
    pub fn try_region<E>(
        mut self,
        args: &[Type],
        terminator: Name,
        body: impl FnOnce(&[V::Expr<'g>]) -> Result<Vec<V::Expr<'g>>, E>,
    ) -> Result<Self, E> {
        let (region, block) = self.graph.edit(|builder| builder.new_body(args));
        self.graph.fill(block, terminator, body)?;
        self.state.regions.push(region);
        Ok(self)
    }

    /// Adds a copy of each region of `op`.
    pub fn regions_of(mut self, op: Op) -> Self {
        self.graph.edit(|builder| {
            for region in builder.regions(op).to_vec() {
                self.state.regions.push(builder.clone_region(region, &mut Default::default()));
            }
        });
        self
    }

    /// Leaves unsaid the attributes that have their default.
    pub fn terse(self) -> Self {
        Draft { spell_defaults: false, ..self }
    }

    /// The one result, with the inferred type.
    pub fn emit(self) -> V::Expr<'g> {
        let (graph, state) = (self.graph, self.finish());
        graph.expr(graph.edit(|builder| {
            let result = builder.emit(state);
            if let Some(op) = builder.defining_op(result).filter(|_| V::REFINES_TYPES) {
                refine::<V>(builder, op);
            }
            result
        }))
    }

    /// The results, of these types. See [`Vocabulary::REFINES_TYPES`].
    pub fn emit_all(self, types: &[Type]) -> Vec<V::Expr<'g>> {
        self.emit_typed(types, V::REFINES_TYPES)
    }

    /// The one result, of this type. See [`Vocabulary::REFINES_TYPES`].
    pub fn emit_as(self, ty: Type) -> V::Expr<'g> {
        self.emit_all(&[ty])[0]
    }

    /// The one result, with these elements and the inferred shape.
    pub fn emit_to(self, element: Type) -> V::Expr<'g> {
        self.emit_typed(&[Type::unranked(element)], true)[0]
    }

    fn emit_typed(self, types: &[Type], refines: bool) -> Vec<V::Expr<'g>> {
        let (graph, state) = (self.graph, self.finish().results(types));
        graph.edit(|builder| {
            let op = builder.build(state);
            if refines {
                refine::<V>(builder, op);
            }
            graph.exprs(builder.results(op))
        })
    }

    fn finish(mut self) -> OpState {
        let def = self.graph.edit(|builder| builder.lookup_def(self.state.name));
        for attr in def.attrs.iter().filter(|_| self.spell_defaults) {
            if !self.state.attrs.contains(attr.name)
                && let Some(default) = V::default_attr(def, attr.name)
            {
                self.state.attrs.set(attr.name, default);
            }
        }
        self.state
    }
}

/// Adds to the types of a new op what inference knows of them.
fn refine<V: Vocabulary>(ir: &mut Ir, op: Op) {
    if ir.results(op).iter().all(|&result| ir.ty(result).is_static()) {
        return;
    }
    let inferred = V::infer(ir, op).unwrap_or_default();
    for (result, ty) in ir.results(op).to_vec().into_iter().zip(inferred) {
        ir.set_type(result, ir.ty(result).refine(ty).unwrap_or(ir.ty(result)));
    }
}
