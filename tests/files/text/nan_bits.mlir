// RUN: tfmill opt %s
// A NaN keeps its sign, its quiet bit and its payload.
module attributes {test.all = dense<[0x7F800001, 0xFFA00000, 0x7FC00123]> : tensor<3xf32>, test.one = 0xFF800007 : f32} {
}
