//! Shape arithmetic under open sizes.
//!
//! Models compute the same few sizes over and over. Each open size gets a symbol, the symbols
//! follow the values through the function, and what turns out to be known already is not computed.

pub(crate) mod facts;
pub(crate) mod size;

use rustc_hash::FxHashMap;
use tfmill_ir::{Block, Builder, DYNAMIC, Ir, Op, Type, Value, require};
use tfmill_kernels::generate;
use tfmill_rewrite::{Pass, erase_dead_ops};
use tfmill_tfl::{Family, FullyConnected, Reshape, build, family};

use crate::matching::{reshaped, unbroadcast, with_operands};
use facts::Facts;
use size::Size;

pub static SIMPLIFY_SHAPES: Pass = Pass::on_functions(
    "tfl-simplify-shapes",
    "Follows open sizes by name, to drop the reshapes and shape arithmetic that are not needed",
    |ir, function, _| {
        let mut simplifier = Simplifier::default();
        for op in ir.descendants(function) {
            simplifier.visit(ir, op);
        }
        erase_dead_ops(ir, function);
        Ok(())
    },
);

#[derive(Default)]
struct Simplifier {
    facts: Facts,
    /// The first value of a block to hold each list of sizes.
    holders: FxHashMap<(Block, Type, Vec<Size>), Value>,
}

impl Simplifier {
    fn visit(&mut self, ir: &mut Ir, op: Op) -> Option<()> {
        self.facts.learn(ir, op);
        let [result] = *ir.results(op) else { return None };
        require!(ir.constant_attr(result).is_none());
        let builder = &mut Builder::before(ir, op);
        let simpler = match family(builder, op) {
            _ if let Some(known) = self.known_sizes(builder, result) => known,
            _ if let Some(same) = self.idle_broadcast(builder, result) => same,
            Family::Reshape => self.reshape(builder, result)?,
            Family::Elementwise => self.implicit_broadcast(builder, result)?,
            _ => return None,
        };
        self.facts.share(result, simpler);
        ir.replace(op, &[simpler]);
        Some(())
    }

    /// A constant or an earlier value with the sizes that `result` holds.
    fn known_sizes(&mut self, builder: &mut Builder, result: Value) -> Option<Value> {
        let (sizes, ty) = (self.facts.contents(builder, result)?, builder.ty(result));
        let sizes = sizes.into_iter().collect::<Option<Vec<Size>>>()?;
        if let Some(numbers) = sizes.iter().map(Size::number).collect::<Option<Vec<i64>>>() {
            return Some(
                builder
                    .constant(generate::integers(ty.dtype()?, &ty.static_shape()?, &numbers).ok()?),
            );
        }
        let first =
            *self.holders.entry((builder.defining_block(result)?, ty, sizes)).or_insert(result);
        (first != result).then_some(first)
    }

    /// `value` and what it was reshaped from, last first.
    fn arrangements(ir: &Ir, value: Value) -> Vec<Value> {
        std::iter::successors(Some(value), |&value| reshaped(ir, value)).take(4).collect()
    }

    fn arranged_as(&mut self, ir: &Ir, value: Value, sizes: &[Size]) -> Option<Value> {
        let mut candidates = Self::arrangements(ir, value).into_iter().rev();
        candidates.find(|&candidate| self.facts.shape(ir, candidate).as_deref() == Some(sizes))
    }

    fn reshape(&mut self, builder: &mut Builder, result: Value) -> Option<Value> {
        let (input, sizes) = (reshaped(builder, result)?, self.facts.shape(builder, result)?);
        let unchanged = self.arranged_as(builder, input, &sizes);
        if let Some(same) = unchanged.filter(|&same| builder.ty(same) == builder.ty(result)) {
            return Some(same);
        }
        if let Some(layer) = self.dense_on_leading_axes(builder, input, &sizes) {
            return Some(layer);
        }
        let asked = builder.view::<Reshape>(builder.root()).map(|reshape| reshape.shape);
        require!(asked.is_none_or(|asked| builder.constant_attr(asked).is_none()));
        let constant = build::reshape(builder, input, &spelled(&sizes))?;
        let ty = builder.ty(result);
        builder.set_type(constant, ty);
        Some(constant)
    }

    /// reshape(dense(reshape(x, [-1, k])), [a, b, n])  =>  dense(x), if x is [a, b, k].
    fn dense_on_leading_axes(
        &mut self,
        builder: &mut Builder,
        product: Value,
        sizes: &[Size],
    ) -> Option<Value> {
        let layer: FullyConnected = builder.single_use_def(product)?;
        let (&[units, depth], (last, leading)) =
            (builder.shape(layer.filter)?, sizes.split_last()?)
        else {
            return None;
        };
        require!(depth > 0 && last.number() == Some(units));
        let wanted = [leading, &[Size::from(depth)]].concat();
        let input = self.arranged_as(builder, layer.input, &wanted).or_else(|| {
            // Reshaping the input another way instead still saves one reshape.
            let source =
                reshaped(builder, layer.input).filter(|_| builder.has_one_use(layer.input))?;
            build::reshape(builder, source, &spelled(&wanted)).or_else(|| {
                let ty = Type::tensor(&spelled(&wanted), builder.element(source));
                let shape =
                    builder.view::<Reshape>(builder.root()).filter(|_| units == depth)?.shape;
                Some(builder.emit_as(ty, Reshape { input: source, shape }))
            })
        })?;
        let layer = FullyConnected { input, keep_num_dims: true, ..layer };
        let product = builder.emit_as(builder.root_type(), layer);
        crate::matching::if_runnable(builder, product)
    }

    /// broadcast_to(x, shape(x))  =>  x
    fn idle_broadcast(&mut self, ir: &Ir, result: Value) -> Option<Value> {
        let source = unbroadcast(ir, result).filter(|&source| ir.ty(source) == ir.ty(result))?;
        (self.facts.shape(ir, source)? == self.facts.shape(ir, result)?).then_some(source)
    }

    /// x + broadcast_to(y, shape(x))  =>  x + y
    fn implicit_broadcast(&mut self, builder: &mut Builder, result: Value) -> Option<Value> {
        let (operands, sizes) =
            (builder.inputs::<2>(builder.root())?, self.facts.shape(builder, result)?);
        let (side, source) = [0, 1].into_iter().find_map(|side| {
            let source = unbroadcast(builder, operands[side])?;
            require!(self.facts.shape(builder, operands[1 - side])? == sizes);
            Some((side, source))
        })?;
        let state = with_operands(builder, builder.root(), &[(side, source)]);
        let computed = builder.emit_as(builder.root_type(), state);
        crate::matching::if_runnable(builder, computed)
    }
}

/// The sizes as a type or a reshape spells them.
fn spelled(sizes: &[Size]) -> Vec<i64> {
    sizes.iter().map(|size| size.number().unwrap_or(DYNAMIC)).collect()
}
