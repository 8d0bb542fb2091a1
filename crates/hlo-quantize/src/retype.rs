//! Giving every value of some element types another one.

use rustc_hash::FxHashSet;
use tfmill_ir::{Attr, Builder, Ir, Op, Result, Traits, Type, TypeKind, Value};

pub struct Retyping {
    /// The new type of an element.
    pub element: fn(Type) -> Type,
    /// Whether an op only works on the old types, and so is put between casts.
    pub is_pinned: fn(&Ir, Op) -> bool,
    /// Whether a pinned op hands its result to a second one without a cast there and back.
    pub stay_joined: fn(&Ir, Op, Op) -> bool,
    pub cast: fn(&mut Builder, Value, Type) -> Value,
}

impl Retyping {
    /// One that pins no op.
    pub const fn of(element: fn(Type) -> Type) -> Retyping {
        Retyping {
            element,
            is_pinned: |_, _| false,
            stay_joined: |_, _, _| true,
            cast: |_, it, _| it,
        }
    }

    pub fn ty(&self, ty: Type) -> Type {
        let all = |types: &[Type]| types.iter().map(|&ty| self.ty(ty)).collect::<Vec<_>>();
        match ty.kind() {
            TypeKind::Tensor { element, .. } => match self.ty(*element) {
                same if same == *element => ty,
                other => ty.with_element(other),
            },
            TypeKind::Tuple(parts) => Type::new(TypeKind::Tuple(all(parts).into())),
            TypeKind::Function { inputs, results } => Type::function(&all(inputs), &all(results)),
            TypeKind::Dialect { name, params } if !params.is_empty() => {
                Type::dialect(name, &all(params))
            }
            _ => (self.element)(ty),
        }
    }

    /// Whether an operand or a result of `op` would change.
    pub fn touches(&self, ir: &Ir, op: Op) -> bool {
        ir.operands(op).iter().chain(ir.results(op)).any(|&it| self.ty(ir.ty(it)) != ir.ty(it))
    }

    /// Retypes `root` and all that it holds.
    pub fn apply(&self, ir: &mut Ir, root: Op) -> Result {
        let ops = [vec![root], ir.descendants(root)].concat();
        let pins = ops.iter().filter(|&&op| (self.is_pinned)(ir, op));
        let pins: Vec<(Op, Vec<Type>)> = pins.map(|&op| (op, ir.operand_types(op))).collect();
        let pinned: FxHashSet<Op> = pins.iter().map(|pin| pin.0).collect();
        for op in ops.into_iter().filter(|op| !pinned.contains(op)) {
            self.retype(ir, op)?;
        }
        for (op, types) in pins {
            self.cast_around(ir, op, &types, &pinned);
        }
        Ok(())
    }

    fn retype(&self, ir: &mut Ir, op: Op) -> Result {
        if self.touches(ir, op) && ir.has(op, Traits::CONSTANT) || ir.is(op, "chlo.constant_like") {
            let value = ir.attr(op, "value").and_then(|value| self.constant(value));
            let value = value.ok_or_else(|| ir.error(op, "has elements that cannot be read"))?;
            ir.set_attr(op, "value", value);
        }
        let attrs = ir.attrs(op).iter().map(|(name, attr)| (name, self.attr(attr))).collect();
        ir.edit_attrs(op, |old| *old = attrs);
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        let values: Vec<Value> =
            blocks.flat_map(|&it| ir.args(it)).chain(ir.results(op)).copied().collect();
        values.into_iter().for_each(|value| ir.set_type(value, self.ty(ir.ty(value))));
        Ok(())
    }

    fn attr(&self, attr: &Attr) -> Attr {
        match attr {
            Attr::Type(ty) => Attr::Type(self.ty(*ty)),
            Attr::Array(items) => Attr::Array(items.iter().map(|item| self.attr(item)).collect()),
            other => other.clone(),
        }
    }

    fn constant(&self, value: &Attr) -> Option<Attr> {
        Some(match value {
            Attr::Dense(ty, tensor) => {
                Attr::Dense(self.ty(*ty), tensor.cast(self.ty(*ty).dtype()?).ok()?)
            }
            Attr::Float(number, ty) => Attr::Float(*number, self.ty(*ty)),
            Attr::Opaque(..) => return None,
            other => other.clone(),
        })
    }

    fn cast_around(&self, ir: &mut Ir, op: Op, operand_types: &[Type], pinned: &FxHashSet<Op>) {
        for (index, &ty) in operand_types.iter().enumerate() {
            let operand = ir.operands(op)[index];
            if ir.ty(operand) != ty {
                let cast = (self.cast)(&mut Builder::before(ir, op), operand, ty);
                ir.set_operand(op, index, cast);
            }
        }
        for result in ir.results(op).to_vec() {
            let (ty, mut uses) = (self.ty(ir.ty(result)), ir.uses(result).to_vec());
            uses.retain(|used| !(pinned.contains(&used.op) && (self.stay_joined)(ir, op, used.op)));
            if ty != ir.ty(result) && (!uses.is_empty() || !ir.is_used(result)) {
                let cast = (self.cast)(&mut Builder::after(ir, op), result, ty);
                uses.into_iter().for_each(|used| ir.set_operand(used.op, used.index(), cast));
            }
        }
    }
}
