//! Ops that rearrange, join, cut and pad tensors, and those that tell their shapes.

use super::prelude::*;

const PADDABLE: Elements = F32 | BOOL | INDEX | U8 | QUANTIZED;
const SPLITTABLE: Elements = F32 | I8 | U8 | I16 | I32 | QUANTIZED;
const BLOCKS: Elements = F32 | I8 | U8 | INDEX | Q8;
const PAD_VERSIONS: &[Version] =
    &[on(5, "2.20", BOOL), when(4, "2.6", RankAbove(0, 4)), int16_is_3("2.4"), INT8_IS_2];
const BATCH_VERSIONS: &[Version] = &[
    on(4, "2.12", INT16),
    when(3, "2.3", Holds(|ir, op| ir.operand(op, 0).and_then(|x| ir.rank(x)) != Some(4))),
    INT8_IS_2,
];

tfl_ops! {
    "tfl.shape" Shape(input) -> (output) {}
    [traits: PURE, infer: infer::shape, eval: eval::shape]
    [builtin: (77, "1.10"), options: 55, type_option: (0, 0), gives: &[INDEX],
     quant: Role::Rescales, is: &[Property::ReadsOnlyShape], axes: Axes::Measures];

    "tfl.rank" RankOf(input) -> (output) {}
    [traits: PURE, infer: |q| infer::one(q, Some(&[]), Type::I32), eval: eval::rank]
    [builtin: (110, "1.14"), gives: &[I32], quant: Role::Rescales, is: &[Property::ReadsOnlyShape]];

    /// The shape that two shapes broadcast to.
    "tfl.broadcast_args" BroadcastArgs(s0, s1) -> (r0) {}
    [traits: PURE, infer: infer::broadcast_args, eval: eval::broadcast_args]
    [builtin: (145, "2.6"), requires: &[Alike(0, 1), Like(0)], takes: &[INDEX],
     limits: &[Rank(0, 1), Rank(1, 1)]];

    "tfl.reshape" Reshape(input, shape) -> (output) {}
    [traits: PURE, infer: infer::reshape, eval: eval::reshape, fold: fold::reshape]
    [builtin: (22, "1.5"), family: Family::Reshape, requires: &[Rank(1, 1)], takes: &[ANY, I32],
     limits: &[Like(0), SameScale, Check(verify::reshape)], quant: Role::Picks,
     axes: Axes::Regroups,
     is: &[Property::PassesFactors]]
    [canonicalize::RESHAPE];

    "tfl.expand_dims" ExpandDims(input, dim) -> (output) {}
    [traits: PURE, infer: infer::expand_dims, eval: eval::reshape]
    [builtin: (70, "1.10"), options: 52, family: Family::Reshape, requires: &[Like(0)],
     takes: &[ANY, INDEX], limits: &[SameScale], quant: Role::Picks,
     axes: Axes::Adds(Data::At(0), ByOperand(1))];

    /// Without `squeeze_dims`, drops every axis of size 1.
    "tfl.squeeze" Squeeze(input) -> (output) { squeeze_dims: Vec<i64> = vec![] => 0 }
    [traits: PURE, infer: infer::squeeze, eval: eval::reshape, fold: fold::same_ranked_type]
    [builtin: (43, "1.6"), options: 30, family: Family::Reshape,
     limits: &[Like(0), MaxRank(0, 8), SameScale], versions: &[on(2, "2.5", STRING)],
     quant: Role::Picks, axes: Axes::Drops(ByAttr("squeeze_dims"))];

    "tfl.transpose" Transpose(input, perm) -> (output) {}
    [traits: PURE, infer: infer::transpose, eval: eval::transpose, fold: fold::transpose]
    [builtin: (39, "1.6"), options: 26, requires: &[Like(0)],
     takes: &[F32 | BF16 | BOOL | INT4 | I8 | U8 | I16 | INDEX | QUANTIZED, I32],
     limits: &[Rank(1, 1), MaxRank(0, 8), SameScale, Check(verify::transpose), Inferred],
     versions: &[
        when(8, "2.22", RankAbove(0, 6)),
        on(8, "2.22", BF16),
        on(7, "2.14.4", INT4),
        when(6, "2.12", RankAbove(0, 5)),
        on(5, "2.4", INT16),
        when(4, "2.3", RankAbove(0, 4)),
        on(3, "1.15", BOOL),
        INT8_IS_2,
     ],
     quant: Role::Picks]
    [canonicalize::TRANSPOSE];

    "tfl.broadcast_to" BroadcastTo(input, shape) -> (output) {}
    [traits: PURE, infer: |q| infer::from_sizes(q, 1, 0), eval: |q| eval::broadcast_to(q, 1, 0),
     fold: fold::same_static_type]
    [builtin: (130, "2.5"), requires: &[Like(0)],
     takes: &[F32 | BOOL | I4 | I8 | U8 | I16 | U32 | INDEX | C64 | QUANTIZED, INDEX],
     limits: &[MaxRank(0, 8), Rank(1, 1), MaxSize(1, 0, 8), SameScale],
     versions: &[on(3, "2.5", INT8 | INT16), on(2, "2.5", ANY)], quant: Role::Picks,
     axes: Axes::Listed(&[1])]
    [canonicalize::BROADCAST_TO];

    "tfl.tile" Tile(input, multiples) -> (output) {}
    [traits: PURE, infer: infer::tile, eval: eval::tile, fold: |ir, op| fold::when_all(ir, op, 1)]
    [builtin: (69, "1.10.1"), requires: &[Like(0)],
     takes: &[F32 | BOOL | U8 | INDEX | QUANTIZED | STRING, INDEX], limits: &[SameScale],
     versions: &[on(3, "2.8", INT8), on(2, "2.2", STRING)], quant: Role::Picks,
     since: &[since("2.22", Operand(0, INT16))], is: &[Property::ChangesSizes],
     axes: Axes::Listed(&[1])];

    "tfl.concatenation" Concatenation(values: Vec<Value>) -> (output) {
        axis: i32 => 0, fused_activation_function: Activation => 1,
    }
    [traits: PURE, infer: infer::concatenation, eval: eval::concatenation, fold: fold::concatenation]
    [builtin: (2, "1.5"), options: 10, requires: &[Like(0), Check(verify::concatenation)],
     takes: &[F32 | BOOL | QI4 | I8 | U8 | I16 | U32 | INDEX | QUANTIZED],
     limits: &[SameScale, DELEGATED_RANK],
     versions: &[on(5, "2.21", INT4), on(4, "2.14", U32), int16_is_3("2.3"), INT8_IS_2],
     quant: Role::Picks, axes: Axes::Along(Data::All, ByAttr("axis"))];

    /// Stacks tensors along a new axis.
    "tfl.pack" Pack(values: Vec<Value>) -> (output) { values_count: i32 => 0, axis: i32 => 1 }
    [traits: PURE, infer: infer::pack, eval: eval::pack, fold: fold::pack]
    [builtin: (83, "1.11"), options: 59, requires: &[Like(0), Check(verify::pack)],
     takes: &[F32 | I8 | U8 | I16 | U32 | INDEX | QUANTIZED], limits: &[SameScale],
     versions: &[on(4, "2.13", U32), int16_is_3("2.3"), INT8_IS_2], quant: Role::Picks,
     axes: Axes::Adds(Data::All, ByAttr("axis"))]
    [canonicalize::PACK];

    "tfl.unpack" Unpack(input) -> (outputs: Vec<Value>) { num: i32 => 0, axis: i32 => 1 }
    [traits: PURE, infer: infer::unpack, eval: eval::unpack]
    [builtin: (88, "1.11"), options: 64, requires: &[Check(verify::unpack), Like(0), Inferred],
     takes: &[SPLITTABLE | F16 | BF16 | BOOL], limits: &[SameScale],
     versions: &[
        on(5, "2.22", F16 | BF16), on(4, "2.3", INT16), on(3, "2.2", BOOL),
        on(2, "1.14", INT8 | UINT8),
     ],
     quant: Role::Picks, axes: Axes::Drops(ByAttr("axis"))];

    "tfl.split" Split(split_dim, value) -> (outputs: Vec<Value>) { num_splits: i32 => 0 }
    [traits: PURE, infer: infer::split, eval: eval::split]
    [builtin: (49, "1.5"), options: 35,
     requires: &[Positive("num_splits"), Check(verify::split), Inferred], takes: &[I32, SPLITTABLE],
     limits: &[Ranked(0), MaxRank(0, 1), MaxSize(0, 0, 1), delegated_rank(1), SameScale],
     versions: &[
        when(4, "2.3", Operand(1, INT16)),
        when(3, "1.14", Operand(1, I32)),
        when(2, "1.14", Operand(1, INT8)),
     ],
     quant: Role::Picks, data: 1, axes: Axes::Along(Data::At(1), ByOperand(0))];

    /// One of `size_splits` may be -1, for the rest.
    "tfl.split_v" SplitV(value, size_splits, split_dim) -> (outputs: Vec<Value>) {
        num_splits: i32 => 0,
    }
    [traits: PURE, infer: infer::split, eval: eval::split]
    [builtin: (102, "1.13.1"), options: 79,
     requires: &[Positive("num_splits"), Check(verify::split), Inferred],
     takes: &[SPLITTABLE | I64, I32, I32],
     limits: &[Ranked(1), Rank(1, 1), Ranked(2), Rank(2, 0), SameScale],
     versions: &[on(2, "2.3", INT8)], quant: Role::Picks,
     axes: Axes::Along(Data::At(0), ByOperand(2))];

    /// A size of -1 reaches to the end.
    "tfl.slice" Slice(input, begin, size) -> (output) {}
    [traits: PURE, infer: infer::slice, eval: eval::slice, fold: fold::slice]
    [builtin: (65, "1.14"), requires: &[Like(0), Check(verify::slice)],
     takes: &[F32 | BOOL | QI4 | I8 | U8 | I16 | U32 | INDEX | STRING | QUANTIZED, INDEX, INDEX],
     limits: &[MaxRank(0, 5), MaxRank(1, 1), MaxRank(2, 1), SameScale],
     versions: &[
        on(7, "2.21", INT4),
        on(6, "2.14", U32),
        when(5, "2.5", RankAbove(0, 4)),
        on(4, "2.4", INT16),
        on(3, "1.14", STRING),
        INT8_IS_2,
     ],
     quant: Role::Picks, is: &[Property::ChangesSizes], axes: Axes::Listed(&[1, 2])]
    [canonicalize::NARROW_INDICES];

    /// With `offset`, `end` counts from `begin`.
    "tfl.strided_slice" StridedSlice(input, begin, end, strides) -> (output) {
        begin_mask: i32 => 0,
        end_mask: i32 => 1,
        ellipsis_mask: i32 => 2,
        new_axis_mask: i32 => 3,
        shrink_axis_mask: i32 => 4,
        offset: bool = false => 5,
    }
    [traits: PURE, infer: infer::strided_slice, eval: eval::strided_slice, fold: fold::strided_slice]
    [builtin: (45, "1.6"), options: 32, requires: &[Like(0)],
     takes: &[F32 | BOOL | I8 | U8 | I16 | U32 | INDEX | STRING | QUANTIZED, I32, I32, I32],
     limits: &[Check(verify::strided_slice), Rank(1, 1), Rank(2, 1), Rank(3, 1), SameScale],
     versions: &[
        when(8, "2.14", Set("offset")),
        on(7, "2.14", U32),
        when(6, "2.6", Set("ellipsis_mask")),
        when(6, "2.6", Set("new_axis_mask")),
        on(5, "2.5", STRING),
        when(4, "2.2", RankAbove(0, 4)),
        on(3, "2.1", BOOL),
        INT8_IS_2,
     ],
     quant: Role::Picks,
     since: &[since("2.22", RankAbove(0, 5))], is: &[Property::ChangesSizes], axes: Axes::Indexed];

    /// Pads with zeros.
    "tfl.pad" Pad(input, padding) -> (output) {}
    [traits: PURE, infer: infer::pad, eval: eval::pad, fold: |ir, op| fold::when_all(ir, op, 0)]
    [builtin: (34, "1.5"), options: 22, requires: &[Like(0)], takes: &[PADDABLE, INDEX],
     limits: &[Rank(1, 2), MaxRank(0, 5), MaxSize(1, 0, 5), Check(verify::pad), SameScale],
     versions: PAD_VERSIONS, quant: Role::Picks,
     since: &[since("2.14", Operand(1, I64))],
     is: &[Property::ChangesSizes, Property::PassesFactors],
     axes: Axes::Listed(&[1])]
    [canonicalize::NARROW_INDICES];

    "tfl.padv2" PadV2(input, padding, constant_values) -> (output) {}
    [traits: PURE, infer: infer::pad, eval: eval::pad, fold: |ir, op| fold::when_all(ir, op, 0)]
    [builtin: (60, "1.9"), options: 43, requires: &[Like(0), Alike(0, 2)], takes: &[PADDABLE, INDEX],
     limits: &[
        Rank(1, 2), Rank(2, 0), MaxRank(0, 5), MaxSize(1, 0, 5), Check(verify::pad), SameScale,
     ],
     versions: PAD_VERSIONS, quant: Role::Picks,
     since: &[since("2.14", Operand(1, I64))], is: &[Property::ChangesSizes],
     axes: Axes::Listed(&[1])];

    "tfl.mirror_pad" MirrorPad(input, pad) -> (output) { mode: MirrorMode => 0 }
    [traits: PURE, infer: infer::pad, eval: eval::mirror_pad,
     fold: |ir, op| fold::when_all(ir, op, 0)]
    [builtin: (100, "1.13.1"), options: 77, takes: &[BLOCKS | QI16, INDEX],
     limits: &[Like(0), Rank(1, 2), SameScale], versions: &[int16_is_3("2.12"), on(2, "2.3", INT8)],
     quant: Role::Picks,
     is: &[Property::ChangesSizes, Property::PassesFactors], axes: Axes::Listed(&[1])];

    /// Puts `dilations - 1` copies of `padding_value` between neighbours.
    "tfl.dilate" Dilate(input, dilations, padding_value) -> (output) {}
    [traits: PURE, infer: infer::dilate]
    [builtin: (203, "2.15"), requires: &[Like(0), Like(2)],
     takes: &[F32 | F64 | I8 | I16 | INDEX | U8 | U16 | U32 | U64, I32], limits: &[Rank(2, 0)],
     axes: Axes::Listed(&[1])];

    "tfl.reverse_v2" ReverseV2(input, axis) -> (output) {}
    [traits: PURE, infer: infer::same, eval: eval::reverse]
    [builtin: (105, "1.14"), requires: &[Like(0)],
     takes: &[F32 | BOOL | U8 | I16 | INDEX | QUANTIZED, I32], limits: &[Rank(1, 1)],
     versions: &[on(3, "2.5", INT8), on(2, "2.2", BOOL)], quant: Role::Picks,
     since: &[since("2.18", Holds(reverses_several_axes))], axes: Axes::Depends(reversed_axes)];

    "tfl.reverse_sequence" ReverseSequence(input, seq_lengths) -> (output) {
        seq_dim: i32 => 0, batch_dim: i32 => 1,
    }
    [traits: PURE, infer: infer::same]
    [builtin: (112, "1.14"), options: 87,
     requires: &[Like(0), NotNegative("seq_dim"), NotNegative("batch_dim")],
     takes: &[F32 | INDEX | UINT8 | INT16, INDEX], limits: &[Rank(1, 1)]];

    "tfl.space_to_batch_nd" SpaceToBatchNd(input, block_shape, paddings) -> (output) {}
    [traits: PURE, infer: |q| infer::blocks(q, tfmill_kernels::shape::space_to_batch)]
    [builtin: (38, "1.6"), requires: &[Like(0)], takes: &[BLOCKS | QI16, I32, I32],
     limits: &[MinRank(0, 3), MaxRank(0, 4), SameScale], versions: BATCH_VERSIONS,
     quant: Role::Picks];

    "tfl.batch_to_space_nd" BatchToSpaceNd(input, block_shape, indices) -> (output) {}
    [traits: PURE, infer: |q| infer::blocks(q, tfmill_kernels::shape::batch_to_space)]
    [builtin: (37, "1.6"), requires: &[Like(0)], takes: &[BLOCKS | QI16, I32, I32],
     limits: &[MinRank(0, 3), MaxRank(0, 4), Rank(1, 1), Rank(2, 2), SameScale],
     versions: BATCH_VERSIONS, quant: Role::Picks];

    "tfl.space_to_depth" SpaceToDepth(input) -> (output) { block_size: i32 => 0 }
    [traits: PURE, infer: infer::space_to_depth]
    [builtin: (26, "1.5"), options: 19, requires: &[Like(0), Positive("block_size")],
     takes: &[BLOCKS], limits: &[MaxRank(0, 4), SameScale], versions: &[INT8_IS_2],
     quant: Role::Picks];

    "tfl.depth_to_space" DepthToSpace(input) -> (output) { block_size: i32 => 0 }
    [traits: PURE, infer: infer::depth_to_space]
    [builtin: (5, "2.1"), options: 94, requires: &[Like(0), Positive("block_size")],
     takes: &[BLOCKS], limits: &[MaxRank(0, 4), SameScale], versions: &[on(2, "2.5", INT8)],
     quant: Role::Picks];
}

fn reverses_several_axes(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> bool {
    ir.operand(op, 1).is_some_and(|axes| ir.ty(axes).num_elements() != Some(1))
}

/// The kernel reverses several axes only if they are neighbours.
fn reversed_axes(ir: &tfmill_ir::Ir, op: tfmill_ir::Op) -> Axes {
    if reverses_several_axes(ir, op) { Axes::Fixed } else { Axes::Along(Data::At(0), ByOperand(1)) }
}
