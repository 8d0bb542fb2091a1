//! The constraints of each op, beyond its signature.

use super::Constraint::{self, *};
use super::{arrays, control, declared, nn, xla};

const ANY: usize = usize::MAX;
const NUM_BITS: Constraint = AttrWithin("num_bits", 2, 16);

pub(super) fn constraints(op: &str) -> &'static [Constraint] {
    match op {
        // Values and shapes.
        "Identity" => &[Check(arrays::identity)],
        "Bitcast" => &[Inferred, Check(arrays::bitcast)],
        "ToBool" | "Size" => &[Rank(&["output"], 0, 0)],
        "Shape" | "ShapeN" => &[Rank(&["output"], 1, 1), Check(arrays::paired), Inferred],
        "VariableShape" => &[Check(arrays::one_subtype), Rank(&["output"], 1, 1), Inferred],
        "VarHandleOp" => &[Check(arrays::var_handle)],
        "Fill" => &[Rank(&["dims"], 1, 1), Rank(&["value"], 0, 0)],
        "RandomUniform" => &[Rank(&["shape"], 1, 1)],
        "BroadcastGradientArgs" => {
            &[Rank(&["s0", "s1", "r0", "r1"], 1, 1), Check(arrays::broadcast_gradient)]
        }
        "InvertPermutation" => &[Rank(&["x"], 1, 1)],
        "DataFormatVecPermute" => &[Rank(&["x"], 1, 2), Size("x", 1, 2), Check(nn::format_vector)],

        // Moving elements.
        "Reshape" => &[Rank(&["shape"], 1, 1), AtLeast("shape", -1), Check(arrays::reshape)],
        "Transpose" => &[Rank(&["perm"], 1, 1), AxesOf("perm", "x"), Check(arrays::transpose)],
        "Squeeze" => &[Check(arrays::squeeze)],
        "Tile" => &[Rank(&["multiples"], 1, 1), AtLeast("multiples", 0), Check(arrays::tile)],
        "Pad" | "PadV2" | "MirrorPad" | "MirrorPadGrad" => &[Rank(&["paddings"], 2, 2)],
        "Pack" => &[SameShape(&["values"]), Check(arrays::pack)],
        "Unpack" => &[Check(arrays::unpack)],
        "Concat" => &[Rank(&["concat_dim"], 0, 1), Check(|s| arrays::concat(s, "concat_dim"))],
        "ConcatV2" => &[Rank(&["axis"], 0, 1), Check(|s| arrays::concat(s, "axis"))],
        "ConcatOffset" => &[
            Rank(&["concat_dim"], 0, 0),
            Rank(&["shape"], 1, 1),
            SameShape(&["shape", "offset"]),
            Check(arrays::concat_offset),
        ],
        "Split" => &[
            Rank(&["split_dim"], 0, 0),
            Rank(&["value"], 1, ANY),
            AxesOf("split_dim", "value"),
            Fits,
        ],
        "SplitV" => &[
            Rank(&["split_dim"], 0, 0),
            Rank(&["value"], 1, ANY),
            Rank(&["size_splits"], 1, 1),
            AxesOf("split_dim", "value"),
            AtLeast("size_splits", -1),
            Check(arrays::split_sizes),
        ],
        "Slice" => &[
            Rank(&["begin", "size"], 1, 1),
            SameShape(&["begin", "size"]),
            AtLeast("begin", 0),
            Check(|s| arrays::same_elements(s, "input", "output")),
            Check(arrays::slice),
        ],
        "StridedSlice" => &[Rank(&["begin", "end", "strides"], 1, 1), Check(arrays::strided_slice)],
        "StridedSliceGrad" => {
            &[Rank(&["shape", "begin", "end", "strides"], 1, 1), Check(arrays::strided_slice)]
        }
        "GatherV2" => &[Rank(&["axis"], 0, 1), AxesOf("axis", "params"), Check(arrays::gather)],
        "OneHot" => &[
            Rank(&["depth", "on_value", "off_value"], 0, 0),
            AtLeast("depth", 0),
            AttrWithin("axis", -1, i64::MAX),
            Check(|s| s.expect_axis(s.attr_int("axis"), "indices", 1)),
        ],
        "TensorScatterUpdate" => &[Rank(&["tensor", "indices"], 1, ANY), Check(arrays::scatter)],
        "DynamicStitch" => &[Rank(&["merged"], 1, ANY), Check(arrays::dynamic_stitch)],
        "Select" => &[SameShape(&["t", "e"]), Check(arrays::select)],
        "MatrixBandPart" => &[
            Rank(&["input"], 2, ANY),
            Rank(&["num_lower", "num_upper"], 0, 0),
            Check(|s| arrays::same_type(s, "input", "band")),
        ],
        "BatchToSpace" => &[
            Rank(&["input", "output"], 4, 4),
            Rank(&["crops"], 2, 2),
            Size("crops", 0, 2),
            Size("crops", 1, 2),
            AtLeast("crops", 0),
            Fits,
            Inferred,
            Check(nn::batch_to_space),
        ],
        "BatchToSpaceND" => &[Check(|s| nn::blocks(s, "crops"))],
        "SpaceToBatchND" => &[
            Check(|s| nn::blocks(s, "paddings")),
            AtLeast("block_shape", 1),
            AtLeast("paddings", 0),
            Check(nn::space_to_batch),
        ],

        // Mathematics.
        "Equal" | "NotEqual" => &[Check(|s| match s.ir.flag(s.op, "incompatible_shape_error") {
            true => declared::broadcastable(s),
            false => Ok(()),
        })],
        "All" | "Any" => {
            &[Rank(&["reduction_indices"], 0, 1), AxesOf("reduction_indices", "input")]
        }
        "Cumsum" | "Cumprod" => &[Rank(&["axis"], 0, 0), AxesOf("axis", "x")],
        "TopKV2" => &[Rank(&["input"], 1, ANY), Rank(&["k"], 0, 0)],
        "UnsortedSegmentSum"
        | "UnsortedSegmentProd"
        | "UnsortedSegmentMin"
        | "UnsortedSegmentMax" => {
            &[Rank(&["num_segments"], 0, 0), AtLeast("num_segments", 0), Check(arrays::segments)]
        }
        "BatchMatMul" | "BatchMatMulV2" => &[Rank(&["x", "y"], 2, ANY), Check(nn::batch_matmul)],
        "Einsum" => &[Check(|s| arrays::count(s, "inputs", 1, 2))],
        "Qr" => &[Rank(&["input"], 2, ANY)],

        // Neural networks.
        "BiasAdd" => &[Rank(&["bias"], 1, 1), Check(|s| nn::channels(s, "value", "bias"))],
        "BiasAddGrad" => &[Check(|s| nn::channels(s, "out_backprop", "output"))],
        "Conv2D" => &[Check(|s| nn::convolution(s, 4)), Inferred],
        "Conv3D" => &[Check(|s| nn::convolution(s, 5)), Inferred],
        "Conv2DBackpropInput" => {
            &[Rank(&["filter", "out_backprop", "output"], 4, 4), Check(|s| nn::window_attrs(s, 4))]
        }
        "MaxPoolGrad" => &[Rank(&["orig_input", "orig_output", "grad"], 4, 4)],
        "FusedBatchNorm" => {
            &[Rank(&["x"], 4, 4), Rank(&["scale", "offset", "mean", "variance"], 1, 1)]
        }
        "Softmax" | "LogSoftmax" => &[Rank(&["logits"], 1, ANY)],
        "SoftmaxCrossEntropyWithLogits" => &[Check(nn::cross_entropy)],
        "SparseSoftmaxCrossEntropyWithLogits" => &[
            Rank(&["features"], 2, 2),
            Rank(&["labels"], 1, 1),
            Check(|s| super::same_size(s.dim("features", 0), s.dim("labels", 0), "the batches")),
        ],
        "FakeQuantWithMinMaxArgs" => &[NUM_BITS, Check(nn::quantized_range)],
        "FakeQuantWithMinMaxVars" => &[NUM_BITS, Rank(&["min", "max"], 0, 0)],
        "FakeQuantWithMinMaxVarsPerChannel" => &[
            NUM_BITS,
            Rank(&["inputs"], 1, ANY),
            Rank(&["min", "max"], 1, 1),
            Check(|s| super::same_size(s.dim("inputs", -1), s.dim("min", 0), "the channels")),
            Check(|s| super::same_size(s.dim("inputs", -1), s.dim("max", 0), "the channels")),
        ],
        _ if op.starts_with("Uniform") => &[Check(nn::uniform_quantization)],

        // Lists and examples.
        "EmptyTensorList" => &[Rank(&["element_shape"], 0, 1), Rank(&["max_num_elements"], 0, 0)],
        "TensorListReserve" => &[Rank(&["element_shape"], 0, 1), Rank(&["num_elements"], 0, 0)],
        "TensorListStack" => &[Rank(&["element_shape"], 0, 1)],
        "ParseExampleV2" => &[Check(arrays::parse_example)],

        // Functions and control flow.
        "If" => &[Check(control::if_op)],
        "Case" => &[Rank(&["branch_index"], 0, 0), Check(control::case_op)],
        "While" => &[Check(control::while_op)],
        "IfRegion" | "CaseRegion" | "WhileRegion" => &[Check(control::region_op)],
        "Yield" => &[Check(control::yield_op)],
        "PartitionedCall" | "StatefulPartitionedCall" | "LegacyCall" => &[Check(control::call)],
        "BatchFunction" => &[Function("f", None)],

        // XLA and TPUs.
        "XlaCallModule" => &[Check(|s| control::functions(s, "function_list").map(drop))],
        "XlaBroadcastHelper" => &[Check(xla::broadcast_helper)],
        "XlaConvV2" => &[
            Rank(&["window_strides", "lhs_dilation", "rhs_dilation"], 1, 1),
            Rank(&["feature_group_count"], 0, 0),
            Rank(&["padding"], 2, 2),
            Size("padding", 1, 2),
        ],
        "XlaReduceWindow" => &[
            Check(|s| xla::windows(s, "input")),
            Rank(&["padding"], 2, 2),
            Size("padding", 1, 2),
            Function("computation", Some(2)),
        ],
        "XlaSelectAndScatter" => &[
            Check(|s| xla::windows(s, "operand")),
            Rank(&["padding"], 2, 2),
            Size("padding", 1, 2),
            Function("select", Some(2)),
            Function("scatter", Some(2)),
            Check(xla::selector),
        ],
        "XlaVariadicReduce" => &[SameShape(&["input"])],
        "XlaVariadicReduceV2" => &[
            SameShape(&["inputs"]),
            Rank(&["init_values"], 0, 0),
            Function("reducer", None),
            Check(xla::variadic_reduce),
        ],
        "XlaVariadicSort" => {
            &[SameShape(&["inputs"]), Rank(&["dimension"], 0, 0), Function("comparator", None)]
        }
        "XlaSetDynamicDimensionSize" => &[Check(|s| arrays::same_type(s, "input", "output"))],
        "SetStaticDimensionBounds" => &[Check(declared::all_tensors), Check(xla::static_bounds)],
        "_XlaHostComputeMlir" => &[Check(xla::host_module)],
        "TPUPartitionedInputV2" => &[Check(xla::partitions)],
        "TPUExecuteAndUpdateVariables" => &[
            AttrWithin("device_var_reads_indices", 0, i64::MAX),
            AttrWithin("device_var_updates_indices", -1, i64::MAX),
            Check(xla::variable_indices),
        ],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signature;

    #[test]
    fn constraints_name_what_their_op_has() {
        for op in signature::names().filter_map(signature::lookup) {
            for constraint in constraints(op.name) {
                let (ports, attr) = match *constraint {
                    Rank(ports, ..) | SameShape(ports) => (ports.to_vec(), None),
                    Size(port, ..) | AtLeast(port, _) => (vec![port], None),
                    AxesOf(axes, port) => (vec![axes, port], None),
                    AttrWithin(attr, ..) | Function(attr, _) => (vec![], Some(attr)),
                    Fits | Inferred | Check(_) => continue,
                };
                let has = |port| op.inputs.iter().chain(&op.outputs).any(|arg| arg.name == port);
                assert!(ports.into_iter().all(has), "{}", op.name);
                assert!(attr.is_none_or(|attr| op.attr(attr).is_some()), "{}", op.name);
            }
        }
    }
}
