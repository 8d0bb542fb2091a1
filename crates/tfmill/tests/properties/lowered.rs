//! Random programs in the dialects that `tf` is lowered to.

use super::programs::Random;

const OPS_PER_PROGRAM: usize = 12;

/// Each makes the matrix `%r` of the matrices `%a` and `%b`. Other names start with `%t`.
pub const TFL: &[&str] = &[
    r#"%r = tfl.add %a, %b {fused_activation_function = "NONE"} : !m"#,
    r#"%r = tfl.mul %a, %b {fused_activation_function = "RELU6"} : !m"#,
    r#"%r = tfl.div %a, %b {fused_activation_function = "NONE"} : !m"#,
    r#"%r = "tfl.relu"(%a) : (!m) -> !m"#,
    r#"%r = "tfl.log"(%a) : (!m) -> !m"#,
    r#"%r = "tfl.gelu"(%a) {approximate = false} : (!m) -> !m"#,
    r#"%r = "tfl.softmax"(%a) {beta = 1.0 : f32} : (!m) -> !m"#,
    r#"%r = "tfl.batch_matmul"(%a, %b) {adj_x = false, adj_y = true} : (!m, !m) -> !m"#,
    r#"%r = "tfl.pseudo_const"() {value = dense<[[0.1, -2.5], [3.0e-9, 0x7F800000]]> : !m} : () -> !m"#,
    r#"%r = arith.constant dense<0.0> : !m"#,
    r#"%tw = arith.constant dense<[[1.0, 2.0], [-3.0, 0.5]]> : !m
       %tb = "tfl.no_value"() {value} : () -> none
       %r = "tfl.fully_connected"(%a, %tw, %tb) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!m, !m, none) -> !m"#,
    r#"%ts = arith.constant dense<[1, 1, 2, 2]> : tensor<4xi32>
       %tx = "tfl.reshape"(%a, %ts) : (!m, tensor<4xi32>) -> tensor<1x1x2x2xf32>
       %tw = arith.constant dense<0.5> : tensor<2x1x1x2xf32>
       %tb = arith.constant dense<[1.0, -1.0]> : tensor<2xf32>
       %ty = "tfl.conv_2d"(%tx, %tw, %tb) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<1x1x2x2xf32>, tensor<2x1x1x2xf32>, tensor<2xf32>) -> tensor<1x1x2x2xf32>
       %tz = arith.constant dense<[-1, 2]> : tensor<2xi32>
       %r = "tfl.reshape"(%ty, %tz) : (tensor<1x1x2x2xf32>, tensor<2xi32>) -> !m"#,
    r#"%tp = arith.constant dense<[1, 0]> : tensor<2xi32>
       %r = "tfl.transpose"(%a, %tp) : (!m, tensor<2xi32>) -> !m"#,
    r#"%tx = arith.constant dense<1> : tensor<1xi32>
       %ty = "tfl.sum"(%a, %tx) {keep_dims = true} : (!m, tensor<1xi32>) -> tensor<2x1xf32>
       %ts = arith.constant dense<2> : tensor<2xi32>
       %r = "tfl.broadcast_to"(%ty, %ts) : (tensor<2x1xf32>, tensor<2xi32>) -> !m"#,
    r#"%tc = "tfl.less"(%a, %b) : (!m, !m) -> tensor<2x2xi1>
       %r = "tfl.select_v2"(%tc, %a, %b) : (tensor<2x2xi1>, !m, !m) -> !m"#,
    r#"%tu:2 = "tfl.unpack"(%a) {axis = 0 : i32, num = 2 : i32} : (!m) -> (tensor<2xf32>, tensor<2xf32>)
       %r = "tfl.pack"(%tu#1, %tu#0) {axis = 1 : i32, values_count = 2 : i32} : (tensor<2xf32>, tensor<2xf32>) -> !m"#,
    r#"%tq = "tfl.quantize"(%a) {qtype = !q} : (!m) -> !q
       %r = "tfl.dequantize"(%tq) : (!q) -> !m"#,
    r#"%tq = "tfl.quantize"(%a) {qtype = !q} : (!m) -> !q
       %ts = tfl.add %tq, %tq {fused_activation_function = "NONE"} : !q
       %r = "tfl.dequantize"(%ts) : (!q) -> !m"#,
    r#"%r = "quantfork.stats"(%a) {layerStats = dense<[-1.0, 2.0]> : tensor<2xf32>} : (!m) -> !m"#,
    r#"%tv = "tfl.var_handle"() {container = "", shared_name = "v"} : () -> !v
       "tfl.assign_variable"(%tv, %a) : (!v, !m) -> ()
       %r = "tfl.read_variable"(%tv) : (!v) -> !m"#,
    r#"%ti = arith.constant dense<0> : tensor<i32>
       %tl:2 = "tfl.while"(%ti, %a) ({
       ^bb0(%tn: tensor<i32>, %tx: !m):
         %te = arith.constant dense<2> : tensor<i32>
         %tc = "tfl.less"(%tn, %te) : (tensor<i32>, tensor<i32>) -> tensor<i1>
         "tfl.yield"(%tc) : (tensor<i1>) -> ()
       }, {
       ^bb0(%tn: tensor<i32>, %tx: !m):
         %te = arith.constant dense<1> : tensor<i32>
         %tm = tfl.add %tn, %te {fused_activation_function = "NONE"} : tensor<i32>
         %ty = tfl.sub %tx, %b {fused_activation_function = "NONE"} : !m
         "tfl.yield"(%tm, %ty) : (tensor<i32>, !m) -> ()
       }) : (tensor<i32>, !m) -> (tensor<i32>, !m)
       %r = "tfl.neg"(%tl#1) : (!m) -> !m"#,
];

pub const STABLEHLO: &[&str] = &[
    "%r = stablehlo.add %a, %b : !m",
    "%r = stablehlo.divide %a, %b : !m",
    "%r = stablehlo.maximum %a, %b : !m",
    "%r = stablehlo.tanh %a : !m",
    "%r = chlo.erf %a : !m -> !m",
    "%r = stablehlo.constant dense<[[0.1, -2.5], [3.0e-9, 0x7F800000]]> : !m",
    "%r = stablehlo.constant dense<0.0> : !m",
    "%r = stablehlo.iota dim = 1 : !m",
    "%r = stablehlo.transpose %a, dims = [1, 0] : (!m) -> !m",
    "%r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (!m, !m) -> !m",
    "%tc = stablehlo.compare LT, %a, %b : (!m, !m) -> tensor<2x2xi1>
     %r = stablehlo.select %tc, %a, %b : tensor<2x2xi1>, !m",
    "%tx = stablehlo.convert %a : (!m) -> tensor<2x2xi32>
     %ty = stablehlo.remainder %tx, %tx : tensor<2x2xi32>
     %r = stablehlo.convert %ty : (tensor<2x2xi32>) -> !m",
    "%tz = stablehlo.constant dense<0.0> : tensor<f32>
     %ts = stablehlo.reduce(%a init: %tz) applies stablehlo.add across dimensions = [1] : (!m, tensor<f32>) -> tensor<2xf32>
     %r = stablehlo.broadcast_in_dim %ts, dims = [0] : (tensor<2xf32>) -> !m",
    "%tz = stablehlo.constant dense<1.0> : tensor<f32>
     %tp = stablehlo.pad %a, %tz, low = [1, 0], high = [0, 0], interior = [0, 1] : (!m, tensor<f32>) -> tensor<3x3xf32>
     %r = stablehlo.slice %tp [0:2, 1:3] : (tensor<3x3xf32>) -> !m",
    "%tj = stablehlo.concatenate %a, %b, dim = 0 : (!m, !m) -> tensor<4x2xf32>
     %ti = stablehlo.constant dense<7> : tensor<i32>
     %r = stablehlo.dynamic_slice %tj, %ti, %ti, sizes = [2, 2] : (tensor<4x2xf32>, tensor<i32>, tensor<i32>) -> !m",
    r#"%ti = stablehlo.constant dense<[[1], [5]]> : tensor<2x1xi32>
       %r = "stablehlo.gather"(%a, %ti) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>} : (!m, tensor<2x1xi32>) -> !m"#,
    r#"%ti = stablehlo.constant dense<[[1], [1]]> : tensor<2x1xi32>
       %r = "stablehlo.scatter"(%a, %ti, %b) ({
       ^bb0(%tx: tensor<f32>, %ty: tensor<f32>):
         %tz = stablehlo.multiply %tx, %ty : tensor<f32>
         stablehlo.return %tz : tensor<f32>
       }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (!m, tensor<2x1xi32>, !m) -> !m"#,
    r#"%ti = stablehlo.constant dense<0> : tensor<i32>
       %tl:2 = "stablehlo.while"(%ti, %a) ({
       ^bb0(%tn: tensor<i32>, %tx: !m):
         %te = stablehlo.constant dense<2> : tensor<i32>
         %tc = stablehlo.compare LT, %tn, %te : (tensor<i32>, tensor<i32>) -> tensor<i1>
         stablehlo.return %tc : tensor<i1>
       }, {
       ^bb0(%tn: tensor<i32>, %tx: !m):
         %te = stablehlo.constant dense<1> : tensor<i32>
         %tm = stablehlo.add %tn, %te : tensor<i32>
         %ty = stablehlo.subtract %tx, %b : !m
         stablehlo.return %tm, %ty : tensor<i32>, !m
       }) : (tensor<i32>, !m) -> (tensor<i32>, !m)
       %r = stablehlo.negate %tl#1 : !m"#,
];

pub fn program(seed: u64, ops: &[&str]) -> String {
    let (mut random, mut matrices) = (Random::new(seed), vec!["%x".to_string()]);
    let mut body = String::new();
    for number in 0..OPS_PER_PROGRAM {
        let (last, result) = (&matrices[number], format!("%m{number}"));
        let op = random.pick(ops).replace("%t", &format!("%t{number}")).replace("%r", &result);
        body += &op.replace("%a", last).replace("%b", &random.pick(&matrices));
        body.push('\n');
        matrices.push(result);
    }
    format!(
        "!m = tensor<2x2xf32>
         !q = tensor<2x2x!quant.uniform<i8:f32, 0.05:3>>
         !v = tensor<!tf_type.resource<!m>>
         func.func @main(%x: !m) -> (!m, !m) {{\n{body}return {}, {} : !m, !m\n}}",
        matrices[OPS_PER_PROGRAM],
        random.pick(&matrices)
    )
}
