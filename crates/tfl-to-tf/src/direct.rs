//! The builtins that become one of TensorFlow's ops by a change of name.

use crate::formulas::activated;
use tfmill_ir::{Attr, Name, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};
use tfmill_tfl::Spec;

pub static RULES: &[Rule] = &[Rule { roots: &[], ..tfmill_tf::formulas!["tfl.abs" => rename][0] }];

/// Those that do not name their op themselves, or that name one for floats only.
const NAMES: &[(Name, Name)] = &[
    ("tfl.arg_max", "tf.ArgMax"),
    ("tfl.arg_min", "tf.ArgMin"),
    ("tfl.batch_to_space_nd", "tf.BatchToSpaceND"),
    ("tfl.broadcast_args", "tf.BroadcastArgs"),
    ("tfl.broadcast_to", "tf.BroadcastTo"),
    ("tfl.cumsum", "tf.Cumsum"),
    ("tfl.depth_to_space", "tf.DepthToSpace"),
    ("tfl.div", "tf.Div"),
    ("tfl.dynamic_update_slice", "tf.XlaDynamicUpdateSlice"),
    ("tfl.expand_dims", "tf.ExpandDims"),
    ("tfl.fill", "tf.Fill"),
    ("tfl.gather_nd", "tf.GatherNd"),
    ("tfl.local_response_normalization", "tf.LRN"),
    ("tfl.log_softmax", "tf.LogSoftmax"),
    ("tfl.matrix_diag", "tf.MatrixDiag"),
    ("tfl.matrix_set_diag", "tf.MatrixSetDiag"),
    ("tfl.mean", "tf.Mean"),
    ("tfl.multinomial", "tf.Multinomial"),
    ("tfl.one_hot", "tf.OneHot"),
    ("tfl.pack", "tf.Pack"),
    ("tfl.pad", "tf.Pad"),
    ("tfl.padv2", "tf.PadV2"),
    ("tfl.random_standard_normal", "tf.RandomStandardNormal"),
    ("tfl.random_uniform", "tf.RandomUniform"),
    ("tfl.range", "tf.Range"),
    ("tfl.rank", "tf.Rank"),
    ("tfl.reduce_all", "tf.All"),
    ("tfl.reduce_any", "tf.Any"),
    ("tfl.reduce_max", "tf.Max"),
    ("tfl.reduce_min", "tf.Min"),
    ("tfl.reduce_prod", "tf.Prod"),
    ("tfl.reshape", "tf.Reshape"),
    ("tfl.resize_bilinear", "tf.ResizeBilinear"),
    ("tfl.resize_nearest_neighbor", "tf.ResizeNearestNeighbor"),
    ("tfl.reverse_sequence", "tf.ReverseSequence"),
    ("tfl.reverse_v2", "tf.ReverseV2"),
    ("tfl.rfft2d", "tf.RFFT2D"),
    ("tfl.scatter_nd", "tf.ScatterNd"),
    ("tfl.segment_sum", "tf.SegmentSum"),
    ("tfl.shape", "tf.Shape"),
    ("tfl.slice", "tf.Slice"),
    ("tfl.space_to_batch_nd", "tf.SpaceToBatchND"),
    ("tfl.space_to_depth", "tf.SpaceToDepth"),
    ("tfl.sparse_to_dense", "tf.SparseToDense"),
    ("tfl.split", "tf.Split"),
    ("tfl.split_v", "tf.SplitV"),
    ("tfl.squeeze", "tf.Squeeze"),
    ("tfl.strided_slice", "tf.StridedSlice"),
    ("tfl.sum", "tf.Sum"),
    ("tfl.tile", "tf.Tile"),
    ("tfl.topk_v2", "tf.TopKV2"),
    ("tfl.transpose", "tf.Transpose"),
    ("tfl.unique", "tf.Unique"),
    ("tfl.unpack", "tf.Unpack"),
    ("tfl.unsorted_segment_max", "tf.UnsortedSegmentMax"),
    ("tfl.unsorted_segment_min", "tf.UnsortedSegmentMin"),
    ("tfl.unsorted_segment_prod", "tf.UnsortedSegmentProd"),
    ("tfl.unsorted_segment_sum", "tf.UnsortedSegmentSum"),
    ("tfl.where", "tf.Where"),
];

fn rename(site: Site) -> Option<Vec<Expr>> {
    let own = site.read(Spec::of)?.from_tf.last().copied();
    let name = NAMES.iter().find(|row| row.0 == site.name()).map(|row| row.1).or(own)?;
    // A slice whose ends count from its beginnings.
    require!(!site.flag("offset"));
    let def = site.graph.edit(|b| b.lookup_def(name));
    let mut op = site.graph.op(name, &site.operands());
    for (attr, value) in site.read(|ir, op| ir.attrs(op).clone()).iter() {
        let attr = if attr == "radius" { "depth_radius" } else { attr };
        if def.is_inherent(attr) {
            op = op.attr(attr, widened(value));
        }
    }
    op.emit_all(&site.types()).into_iter().map(|result| activated(site, result)).collect()
}

/// TensorFlow's integer attributes have 64 bits.
fn widened(attr: &Attr) -> Attr {
    let number = attr.get::<i64>().filter(|_| attr.ty() == Some(Type::I32));
    number.map_or_else(|| attr.clone(), Attr::from)
}
