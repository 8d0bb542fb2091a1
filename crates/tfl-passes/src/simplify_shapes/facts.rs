//! What is known of each value in terms of [`Size`]s: its shape, and its contents if it holds sizes.
//!
//! Ops are learned first to last. A shape follows from those of the operands, and each open size that
//! does not gets a new symbol. Contents start at a `shape` op, and are followed through the ops that
//! pick, join and multiply short lists of integers. Two sizes that are equal here are equal in every
//! run; two that differ may be equal all the same.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tfmill_ir::{Ir, Op, Query, Tensor, Type, Value, View, require};
use tfmill_kernels::{index, shape};
use tfmill_tfl::element::{INDEX, is_in};
use tfmill_tfl::*;

use super::size::{Size, Symbol};
use crate::matching::{activation, transposed};

/// Tensors of more integers are not lists of sizes.
const MAX_LIST: i64 = 32;

/// A list of sizes, of which some may be unknown.
type Sizes = Vec<Option<Size>>;

#[derive(Default)]
pub struct Facts {
    shapes: FxHashMap<Value, Vec<Size>>,
    contents: FxHashMap<Value, Sizes>,
    /// The symbol for what each set of sizes broadcasts to, and the reverse.
    broadcasts: FxHashMap<BTreeSet<Size>, Size>,
    broadcast_from: FxHashMap<Size, BTreeSet<Size>>,
    symbols: Symbol,
}

fn known(sizes: impl IntoIterator<Item = Size>) -> Sizes {
    sizes.into_iter().map(Some).collect()
}

fn is_list(ty: Type) -> bool {
    is_in(ty, INDEX) && ty.rank() <= Some(1) && ty.num_elements().is_some_and(|it| it <= MAX_LIST)
}

impl Facts {
    fn fresh(&mut self) -> Size {
        self.symbols += 1;
        Size::symbol(self.symbols)
    }

    /// Notes the shape of `value`: what its type says, else what was derived, else new symbols.
    fn settle(&mut self, ir: &Ir, value: Value, derived: Option<Sizes>) -> Option<Vec<Size>> {
        let declared = ir.shape(value)?;
        let derived = derived.filter(|sizes| sizes.len() == declared.len());
        let mut derived = derived.unwrap_or_default().into_iter();
        let mut size = |&declared: &i64| match derived.next().flatten().filter(Size::is_natural) {
            _ if declared >= 0 => Size::from(declared),
            derived => derived.unwrap_or_else(|| self.fresh()),
        };
        let sizes: Vec<Size> = declared.iter().map(&mut size).collect();
        self.shapes.insert(value, sizes.clone());
        Some(sizes)
    }

    pub fn shape(&mut self, ir: &Ir, value: Value) -> Option<Vec<Size>> {
        self.shapes.get(&value).cloned().or_else(|| self.settle(ir, value, None))
    }

    pub fn contents(&self, ir: &Ir, value: Value) -> Option<Sizes> {
        require!(is_list(ir.ty(value)));
        let constant = || Some(known(ir.const_ints(value)?.into_iter().map(Size::from)));
        self.contents.get(&value).cloned().or_else(constant)
    }

    /// What is known of `old` also holds for the value that replaces it.
    pub fn share(&mut self, old: Value, new: Value) {
        if let Some(shape) = self.shapes.get(&old).cloned() {
            self.shapes.entry(new).or_insert(shape);
        }
        if let Some(contents) = self.contents.get(&old).cloned() {
            self.contents.entry(new).or_insert(contents);
        }
    }

    pub fn learn(&mut self, ir: &Ir, op: Op) {
        let results = ir.results(op);
        if results.iter().any(|&result| !ir.ty(result).is_static()) {
            let derived = self.result_shape(ir, op);
            results.iter().for_each(|&result| drop(self.settle(ir, result, derived.clone())));
        }
        if results.iter().all(|&result| is_list(ir.ty(result))) {
            // The results of an op that has several, such as `unpack`, lie end to end.
            let mut all = self.result_contents(ir, op).unwrap_or_default().into_iter();
            for &result in results {
                let count = ir.ty(result).num_elements().unwrap_or(0) as usize;
                let part: Sizes = all.by_ref().take(count).collect();
                self.contents.extend((count > 0 && part.len() == count).then_some((result, part)));
            }
        }
    }

    /// The contents of an operand, with every size unknown where nothing is known.
    fn list(&self, ir: &Ir, op: Op, operand: usize) -> Option<Sizes> {
        let value = ir.operand(op, operand).filter(|&value| is_list(ir.ty(value)))?;
        self.contents(ir, value).or(Some(vec![None; ir.ty(value).num_elements()? as usize]))
    }

    fn result_contents(&mut self, ir: &Ir, op: Op) -> Option<Sizes> {
        require!(activation(ir, op) == Activation::None);
        let q = Query::new(ir, op);
        // The op is run on the positions of its operand's elements, to see which it picks.
        let picked = |facts: &Self, pick: &dyn Fn(&Tensor) -> Option<Tensor>| {
            let list = facts.list(ir, op, 0)?;
            let positions = pick(&Tensor::vector((0..list.len() as i64).collect()))?.to_i64s()?;
            positions.into_iter().map(|position| list.get(position as usize).cloned()).collect()
        };
        let pairwise = |facts: &Self, combine: fn(&Size, &Size) -> Option<Size>| {
            let (a, b) = (facts.list(ir, op, 0)?, facts.list(ir, op, 1)?);
            let pairs = a.iter().cycle().zip(b.iter().cycle()).take(a.len().max(b.len()));
            Some(pairs.map(|(a, b)| combine(a.as_ref()?, b.as_ref()?)).collect())
        };
        match ir.name(op) {
            Shape::NAME => self.shape(ir, ir.operand(op, 0)?).map(known),
            Cast::NAME if ir.constant_attr(ir.operand(op, 0)?).is_some() => None,
            Cast::NAME | Reshape::NAME | Squeeze::NAME | ExpandDims::NAME | Unpack::NAME => {
                self.list(ir, op, 0)
            }
            Split::NAME => self.list(ir, op, 1),
            Pack::NAME | Concatenation::NAME => {
                let parts = (0..q.operand_count()).map(|operand| self.list(ir, op, operand));
                Some(parts.collect::<Option<Vec<_>>>()?.concat())
            }
            StridedSlice::NAME => picked(self, &|all| strided_slice_of(&q)?.apply(all).ok()),
            Slice::NAME => picked(self, &|all| {
                tfmill_kernels::movement::slice(all, &q.ints(1)?, &q.ints(2)?).ok()
            }),
            Gather::NAME => picked(self, &|all| index::gather(all, &q.constant(1)?, 0, 0).ok()),
            ReduceProd::NAME if q.ints(1)?.len() == 1 => {
                let factors = self.list(ir, op, 0)?.into_iter().collect::<Option<Vec<_>>>()?;
                Some(vec![Size::product(&factors)])
            }
            Select::NAME | SelectV2::NAME => {
                self.list(ir, op, 1).filter(|sizes| Some(sizes) == self.list(ir, op, 2).as_ref())
            }
            Mul::NAME => pairwise(self, Size::times),
            Div::NAME | FloorDiv::NAME => pairwise(self, Size::over),
            _ => None,
        }
    }

    /// The size that two sizes broadcast to. Either may be 1 at run time.
    fn broadcast_size(&mut self, a: Size, b: Size) -> Size {
        match (a.number(), b.number()) {
            _ if a == b => return a,
            (Some(1), _) => return b,
            (Some(_), _) | (_, Some(1)) => return a,
            (_, Some(_)) => return b,
            _ => {}
        }
        let members = |size: Size| self.broadcast_from.get(&size).cloned().unwrap_or([size].into());
        let set = &members(a) | &members(b);
        self.broadcasts.get(&set).cloned().unwrap_or_else(|| {
            let size = self.fresh();
            if set.len() as i64 <= MAX_LIST {
                self.broadcast_from.insert(size.clone(), set.clone());
                self.broadcasts.insert(set, size.clone());
            }
            size
        })
    }

    fn broadcast(&mut self, a: &[Size], b: &[Size]) -> Vec<Size> {
        let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let (leading, shared) = long.split_at(long.len() - short.len());
        let pairs = shared.iter().cloned().zip(short.iter().cloned());
        leading.iter().cloned().chain(pairs.map(|(a, b)| self.broadcast_size(a, b))).collect()
    }

    /// The shape that every result of `op` has, as far as its operands tell.
    fn result_shape(&mut self, ir: &Ir, op: Op) -> Option<Sizes> {
        let q = Query::new(ir, op);
        let mut operand = |position| self.shape(ir, ir.operand(op, position)?);
        let (first, second) = (operand(0), operand(1));
        let rank = ir.result_type(op)?.rank()?;
        // The first operand's shape, without the sizes of the axes that `changes`.
        let except = |sizes: Vec<Size>, changes: &dyn Fn(usize) -> bool| {
            Some(
                sizes
                    .into_iter()
                    .enumerate()
                    .map(|(axis, it)| (!changes(axis)).then_some(it))
                    .collect(),
            )
        };
        match (family(ir, op), ir.name(op)) {
            (Family::Elementwise, _) => {
                let mut all = ir.operands(op).iter();
                let common = all.try_fold(Vec::new(), |common, &value| {
                    let sizes = self.shape(ir, value)?;
                    Some(self.broadcast(&common, &sizes))
                });
                common.map(known)
            }
            (Family::Reduction, _) => {
                let input = first?;
                let axes = shape::axes(&q.ints(1)?, input.len()).ok()?;
                let sizes: Sizes = except(input, &|axis| axes.contains(&axis))?;
                Some(sizes.into_iter().filter(|size| size.is_some() || q.flag(KEEP_DIMS)).collect())
            }
            (_, Reshape::NAME) => Some(fill_in(self.list(ir, op, 1)?, first)),
            (_, ExpandDims::NAME) => {
                let mut sizes = known(first?);
                sizes.insert(shape::axis(q.int(1)?, sizes.len() + 1).ok()?, None);
                Some(sizes)
            }
            (_, Squeeze::NAME) => {
                let input = first?;
                let axes = shape::axes(&q.view::<Squeeze>()?.squeeze_dims, input.len()).ok()?;
                let sizes: Sizes = except(input, &|axis| axes.contains(&axis))?;
                Some(sizes.into_iter().filter(Option::is_some).collect())
            }
            (_, Transpose::NAME) => {
                let (input, (_, order)) = (first?, transposed(ir, ir.result(op)?)?);
                Some(order.into_iter().map(|axis| input.get(axis).cloned()).collect())
            }
            (_, Softmax::NAME | LogSoftmax::NAME | L2Normalization::NAME | Cumsum::NAME) => {
                first.map(known)
            }
            (_, Quantize::NAME | Dequantize::NAME | ReverseV2::NAME) => first.map(known),
            (_, FullyConnected::NAME) if q.view::<FullyConnected>()?.keep_num_dims => {
                except(first?, &|axis| axis + 1 == rank)
            }
            (_, FullyConnected::NAME) => {
                Some(vec![Size::product(&first?)?.over(second?.get(1)?), None])
            }
            (_, BatchMatMul::NAME) => {
                let BatchMatMul { adj_x, adj_y, .. } = q.view()?;
                let (x, y) = (first?, second?);
                let ((x_batch, x), (y_batch, y)) =
                    (x.split_last_chunk::<2>()?, y.split_last_chunk::<2>()?);
                let matrix = [x[usize::from(adj_x)].clone(), y[usize::from(!adj_y)].clone()];
                Some(known(self.broadcast(x_batch, y_batch).into_iter().chain(matrix)))
            }
            (_, Gather::NAME) => {
                let gather = q.view().filter(|it: &Gather| it.batch_dims == 0)?;
                let mut sizes = first?;
                let axis = shape::axis(gather.axis.into(), sizes.len()).ok()?;
                sizes.splice(axis..=axis, second?);
                Some(known(sizes))
            }
            (_, Conv2d::NAME | DepthwiseConv2d::NAME | Conv3d::NAME) => {
                let windows = conv_windows(&q)?;
                let keeps = |axis: usize| {
                    let window = windows.get(axis - 1);
                    window.is_some_and(|it| {
                        it.stride == 1 && (it.size == 1 || q.get(PADDING) == Some(Padding::Same))
                    })
                };
                except(first?, &|axis| axis > 0 && !keeps(axis))
            }
            (
                _,
                MaxPool2d::NAME
                | AveragePool2d::NAME
                | ResizeBilinear::NAME
                | ResizeNearestNeighbor::NAME,
            ) => except(first?, &|axis| axis == 1 || axis == 2),
            (_, Concatenation::NAME) => {
                let joined = shape::axis(q.view::<Concatenation>()?.axis.into(), rank).ok()?;
                except(first?, &|axis| axis == joined)
            }
            (_, Split::NAME) => {
                let cut = shape::axis(q.int(0)?, rank).ok()?;
                except(second?, &|axis| axis == cut)
            }
            (_, Pad::NAME | PadV2::NAME | MirrorPad::NAME) => {
                let amounts = q.ints(1)?;
                except(first?, &|axis| amounts.get(2 * axis..2 * axis + 2) != Some(&[0, 0]))
            }
            (_, Tile::NAME) => {
                let pairs = first?.into_iter().zip(self.list(ir, op, 1)?);
                Some(pairs.map(|(size, multiple)| size.times(&multiple?)).collect())
            }
            (_, StridedSlice::NAME) => {
                let (input, slice) = (first?, strided_slice_of(&q)?.resolve(q.shape(0)?).ok()?);
                let whole = |axis: usize| slice.axes[axis].whole.then(|| input[axis].clone());
                Some(slice.sources.iter().map(|source| source.and_then(whole)).collect())
            }
            (_, Fill::NAME) => self.list(ir, op, 0),
            (_, BroadcastTo::NAME) => self.list(ir, op, 1),
            (_, TransposeConv::NAME) => self.list(ir, op, 0),
            (_, Range::NAME) if q.int(0)? == 0 && q.int(2)? == 1 => self.list(ir, op, 1),
            _ => None,
        }
    }
}

/// Works out the one size of a reshape that is -1 or unknown, from the number of elements.
fn fill_in(mut asked: Sizes, input: Option<Vec<Size>>) -> Sizes {
    asked.iter_mut().for_each(|size| drop(size.take_if(|size| !size.is_natural())));
    let rest = Size::product(asked.iter().flatten());
    if let [missing] = &mut asked.iter_mut().filter(|size| size.is_none()).collect::<Vec<_>>()[..] {
        **missing = input.and_then(|input| Size::product(&input)?.over(&rest?));
    }
    asked
}
