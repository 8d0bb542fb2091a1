//! Rules that read as formulas: `(x.exp() - 1.0) * scale` builds three `tf` ops and a constant.

mod indices;
mod math;
mod shaping;

use std::cell::{Ref, RefCell};

use tfmill_ir::{
    Attr, Attrs, Builder, DType, FromAttr, Ir, Name, Op, OpState, Query, Scalar, Tensor, Type,
    Value,
};
use tfmill_rewrite::Outcome;

use crate::partial::LookingBack;

pub use shaping::Size;

/// A list of rules of the form `fn(Site) -> Option<Expr>`, or with an array or a `Vec` of results.
#[macro_export]
macro_rules! formulas {
    ($($($root:literal)|+ => $rule:expr),* $(,)?) => {
        &[$(tfmill_rewrite::Rule {
            name: stringify!($rule),
            roots: &[$($root),+],
            apply: |rw, op| {
                $crate::expr::expand(rw, op, |site| Some($crate::expr::Results::values($rule(site)?)))
            },
        }),*]
    };
}

#[doc(hidden)]
pub fn expand(ir: &mut Ir, op: Op, rule: fn(Site) -> Option<Vec<Value>>) -> Option<Outcome> {
    Site::at(ir, op, rule).map(Outcome::Replace)
}

/// What a formula may return.
pub trait Results {
    fn values(self) -> Vec<Value>;
}

impl Results for Expr<'_> {
    fn values(self) -> Vec<Value> {
        vec![self.value]
    }
}

impl<const N: usize> Results for [Expr<'_>; N] {
    fn values(self) -> Vec<Value> {
        self.to_vec().values()
    }
}

impl Results for Vec<Expr<'_>> {
    fn values(self) -> Vec<Value> {
        self.iter().map(|it| it.value).collect()
    }
}

/// Where new ops go: before the root of the rule.
#[derive(Clone, Copy)]
pub struct Graph<'g>(&'g RefCell<Builder<'g>>);

/// An existing op.
#[derive(Clone, Copy)]
pub struct Site<'g> {
    pub graph: Graph<'g>,
    pub op: Op,
}

/// A value that ops can be built on.
#[derive(Clone, Copy)]
pub struct Expr<'g> {
    pub graph: Graph<'g>,
    pub value: Value,
}

/// An op that is being described.
#[must_use]
pub struct Draft<'g> {
    graph: Graph<'g>,
    state: OpState,
    spell_defaults: bool,
}

impl<'g> Graph<'g> {
    /// Must be dropped before the next op is built.
    pub fn ir(self) -> Ref<'g, Ir> {
        Ref::map(self.0.borrow(), |builder| &*builder.ir)
    }

    pub fn expr(self, value: Value) -> Expr<'g> {
        Expr { graph: self, value }
    }

    fn exprs(self, values: &[Value]) -> Vec<Expr<'g>> {
        values.iter().map(|&value| self.expr(value)).collect()
    }

    pub fn op(self, name: Name, operands: &[Expr]) -> Draft<'g> {
        let state = OpState::of(name, &operands.to_vec().values());
        Draft { graph: self, state, spell_defaults: true }
    }

    pub fn constant(self, tensor: Tensor) -> Expr<'g> {
        self.constant_in("tf", tensor)
    }

    pub fn constant_in(self, dialect: &str, tensor: Tensor) -> Expr<'g> {
        self.expr(self.0.borrow_mut().constant_in(dialect, tensor))
    }

    /// A scalar. For strings, whose only sensible number is zero, it is the empty string.
    pub fn scalar(self, element: Type, number: f64) -> Expr<'g> {
        let dtype = element.dtype().unwrap_or(DType::F32);
        let value =
            if dtype == DType::String { Scalar::String("".into()) } else { Scalar::Float(number) };
        let tensor = Tensor::splat(dtype, &[], value).unwrap_or_else(|_| Tensor::scalar(number));
        let value = Attr::Dense(Type::tensor(&[], element.element()), tensor);
        self.expr(self.0.borrow_mut().constant_in("tf", value))
    }

    /// An `i32` scalar.
    pub fn int(self, value: i64) -> Expr<'g> {
        self.constant(Tensor::scalar(value as i32))
    }

    pub fn long(self, value: i64) -> Expr<'g> {
        self.constant(Tensor::scalar(value))
    }

    /// An `i32` vector.
    pub fn ints(self, values: &[i64]) -> Expr<'g> {
        self.constant(Tensor::vector(values.iter().map(|&value| value as i32).collect()))
    }

    pub fn longs(self, values: &[i64]) -> Expr<'g> {
        self.constant(Tensor::vector(values.to_vec()))
    }
}

/// Refines the types of a new op, also by what is known of the sizes that its operands give.
fn sharpen(ir: &mut Ir, op: Op) {
    if ir.results(op).iter().all(|&result| ir.ty(result).is_static()) {
        return;
    }
    let inferred = Query { ir, op, knowledge: &LookingBack::default() }.infer().unwrap_or_default();
    for (result, ty) in ir.results(op).to_vec().into_iter().zip(inferred) {
        ir.set_type(result, ir.ty(result).refine(ty).unwrap_or(ir.ty(result)));
    }
}

impl<'g> Draft<'g> {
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
        mut self,
        args: &[Type],
        terminator: Name,
        body: impl FnOnce(&[Expr<'g>]) -> Vec<Expr<'g>>,
    ) -> Self {
        let graph = self.graph;
        let (region, block) = graph.0.borrow_mut().new_body(args);
        let inside = tfmill_ir::Position::End(block);
        let outside = std::mem::replace(&mut graph.0.borrow_mut().position, inside);
        let args = graph.exprs(graph.ir().args(block));
        graph.op(terminator, &body(&args)).emit_all(&[]);
        graph.0.borrow_mut().position = outside;
        self.state.regions.push(region);
        self
    }

    /// Leaves unsaid the attributes that have their default.
    pub fn terse(self) -> Self {
        Draft { spell_defaults: false, ..self }
    }

    fn finish(&mut self) -> OpState {
        let def = self.graph.0.borrow_mut().lookup_def(self.state.name);
        for attr in def.attrs.iter().filter(|_| self.spell_defaults) {
            if let Some(default) = (def.dialect.default_attr)(def, attr.name)
                .filter(|_| !self.state.attrs.contains(attr.name))
            {
                self.state.attrs.set(attr.name, default.clone());
            }
        }
        std::mem::replace(&mut self.state, OpState::new(""))
    }

    /// The one result, with the inferred type.
    pub fn emit(mut self) -> Expr<'g> {
        let state = self.finish();
        let mut builder = self.graph.0.borrow_mut();
        let result = builder.emit(state);
        builder.defining_op(result).into_iter().for_each(|op| sharpen(&mut builder, op));
        self.graph.expr(result)
    }

    /// The results, whose types are these, refined by inference.
    pub fn emit_all(mut self, types: &[Type]) -> Vec<Expr<'g>> {
        let state = self.finish().results(types);
        let mut builder = self.graph.0.borrow_mut();
        let op = builder.build(state);
        sharpen(&mut builder, op);
        self.graph.exprs(builder.results(op))
    }

    /// The one result, whose type is this, refined by inference.
    pub fn emit_as(self, ty: Type) -> Expr<'g> {
        self.emit_all(&[ty])[0]
    }

    /// The one result, with these elements.
    pub fn emit_to(self, element: Type) -> Expr<'g> {
        self.emit_as(Type::unranked(element))
    }
}

impl<'g> Site<'g> {
    /// Lets `build` put ops before `op`.
    pub fn at<T>(ir: &mut Ir, op: Op, build: impl FnOnce(Site) -> T) -> T {
        let builder = RefCell::new(Builder::before(ir, op));
        build(Site { graph: Graph(&builder), op })
    }

    pub fn name(self) -> Name {
        self.graph.ir().name(self.op)
    }

    pub fn operands(self) -> Vec<Expr<'g>> {
        self.graph.exprs(self.graph.ir().operands(self.op))
    }

    /// The operands, if there are exactly `N`.
    pub fn inputs<const N: usize>(self) -> Option<[Expr<'g>; N]> {
        Some(self.graph.ir().inputs(self.op)?.map(|value| self.graph.expr(value)))
    }

    pub fn results(self) -> Vec<Expr<'g>> {
        self.graph.exprs(self.graph.ir().results(self.op))
    }

    pub fn types(self) -> Vec<Type> {
        self.graph.ir().result_types(self.op)
    }

    /// The type of the first result.
    pub fn ty(self) -> Type {
        self.graph.ir().result_type(self.op).unwrap_or(Type::NONE)
    }

    pub fn get<T: FromAttr>(self, attr: &str) -> Option<T> {
        self.graph.ir().get(self.op, attr)
    }

    pub fn flag(self, attr: &str) -> bool {
        self.graph.ir().flag(self.op, attr)
    }

    /// Whether a string attribute has this value.
    pub fn says(self, attr: &str, text: &str) -> bool {
        self.graph.ir().str_attr(self.op, attr) == Some(text)
    }

    /// Describes another op with those attributes of this one that are inherent to it.
    pub fn redo(self, name: Name, operands: &[Expr]) -> Draft<'g> {
        let def = self.graph.0.borrow_mut().lookup_def(name);
        let attrs = self.graph.ir().attrs(self.op).filtered(|attr| def.is_inherent(attr));
        self.graph.op(name, operands).attrs(attrs)
    }
}

impl<'g> Expr<'g> {
    pub fn ty(self) -> Type {
        self.graph.ir().ty(self.value)
    }

    pub fn element(self) -> Type {
        self.ty().element()
    }

    pub fn shape(self) -> Option<&'static [i64]> {
        self.ty().shape()
    }

    pub fn static_shape(self) -> Option<&'static [i64]> {
        self.shape().filter(|_| self.ty().is_static())
    }

    pub fn rank(self) -> Option<usize> {
        self.ty().rank()
    }

    pub fn as_tensor(self) -> Option<Tensor> {
        self.graph.ir().const_tensor(self.value)
    }

    pub fn as_ints(self) -> Option<Vec<i64>> {
        self.graph.ir().const_ints(self.value)
    }

    pub fn as_int(self) -> Option<i64> {
        self.graph.ir().const_int(self.value)
    }

    pub fn as_splat(self) -> Option<f64> {
        self.graph.ir().const_splat(self.value)
    }

    pub fn has_one_use(self) -> bool {
        self.graph.ir().has_one_use(self.value)
    }

    pub fn is_used(self) -> bool {
        self.graph.ir().is_used(self.value)
    }

    pub fn producer(self) -> Option<Site<'g>> {
        Some(Site { graph: self.graph, op: self.graph.ir().defining_op(self.value)? })
    }

    pub fn defined_by(self, name: &str) -> Option<Site<'g>> {
        self.producer().filter(|site| site.name() == name)
    }

    /// The operands of the op that defines this, if it is called `name`.
    pub fn made_by<const N: usize>(self, name: &str) -> Option<[Expr<'g>; N]> {
        self.defined_by(name)?.inputs()
    }

    /// Describes an op whose first operand is this.
    pub fn op(self, name: Name, others: &[Expr]) -> Draft<'g> {
        let mut draft = self.graph.op(name, others);
        draft.state.operands.insert(0, self.value);
        draft
    }

    pub fn apply(self, name: Name, others: &[Expr]) -> Expr<'g> {
        self.op(name, others).emit()
    }

    /// A scalar of the same element type.
    pub fn scalar(self, number: f64) -> Expr<'g> {
        self.graph.scalar(self.element(), number)
    }
}
