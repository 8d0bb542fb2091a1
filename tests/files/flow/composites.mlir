// RUN: tfmill opt %s -tfl-prepare-composite-funcs-tf=prefer-bodies -tfl-legalize-detectors

func.func @main(%boxes: tensor<1x8x4xf32>, %scores: tensor<1x8x3xf32>, %anchors: tensor<8x4xf32>) -> tensor<f32> {
  %found:4 = "tf.PartitionedCall"(%boxes, %scores, %anchors) {f = @stub} : (tensor<1x8x4xf32>, tensor<1x8x3xf32>, tensor<8x4xf32>) -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
  %out = "tf.Neg"(%found#2) : (tensor<f32>) -> tensor<f32>
  return %out : tensor<f32>
}

func.func private @stub(%boxes: tensor<1x8x4xf32>, %scores: tensor<1x8x3xf32>, %anchors: tensor<8x4xf32>) -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
    attributes {tf._implements = #tf_type.func<@TFLite_Detection_PostProcess, {max_detections = 5, max_classes_per_detection = 1, num_classes = 2, nms_score_threshold = 0.25, nms_iou_threshold = 0.5, y_scale = 10.0, x_scale = 10.0, h_scale = 5.0, w_scale = 5.0}>} {
  %zero = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  return %zero, %zero, %zero, %zero : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}

func.func @node(%boxes: tensor<1x8x4xf32>, %scores: tensor<1x8x3xf32>, %anchors: tensor<8x4xf32>) -> tensor<*xf32> {
  %found = "tf.TFLite_Detection_PostProcess"(%boxes, %scores, %anchors) {max_detections = 3, max_classes_per_detection = 2, num_classes = 2, nms_score_threshold = 0.25, nms_iou_threshold = 0.5, y_scale = 10.0, x_scale = 10.0, h_scale = 5.0, w_scale = 5.0, use_regular_nms = false} : (tensor<1x8x4xf32>, tensor<1x8x3xf32>, tensor<8x4xf32>) -> tensor<*xf32>
  return %found : tensor<*xf32>
}

func.func @rows(%table: tensor<9x2xf32>, %ids: tensor<3xi32>) -> tensor<3x2xf32> attributes {tf._implements = "embedding_matmul"} {
  %out = "tf.Gather"(%table, %ids) : (tensor<9x2xf32>, tensor<3xi32>) -> tensor<3x2xf32>
  return %out : tensor<3x2xf32>
}

func.func @unknown(%x: tensor<f32>) -> tensor<f32> attributes {tf._implements = "sharpen"} {
  return %x : tensor<f32>
}
