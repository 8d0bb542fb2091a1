// RUN: tfmill opt %s -tf-tpu-rewrite=tpu-compile-metadata-debug
// Five elements are padded for two cores, which hold the halves in reverse, and sliced back.
module attributes {tf.versions = {producer = 1 : i32}, tf.devices = ["/job:w/replica:0/task:0/device:CPU:0", "/job:w/replica:0/task:0/device:TPU_SYSTEM:0", "/job:w/replica:0/task:0/device:TPU:0", "/job:w/replica:0/task:0/device:TPU:1"]} {
  func.func @main(%x: tensor<5xf32>) -> tensor<5xf32> {
    %0 = "tf_device.cluster_func"(%x) {_xla_compile_device_type = "TPU", _replication_info = "c", func = @f, num_cores_per_replica = 2, topology = "\0A\04\01\01\01\02\10\01\18\02\22\08\00\00\00\00\00\00\00\01", device_assignment = [0, 0, 0, 1, 0, 0, 0, 0], step_marker_location = "", use_spmd_for_xla_partitioning = true, input_sharding_configuration = ["{devices=[2]1,0}"], output_sharding_configuration = ["{devices=[2]<=[2]}"]} : (tensor<5xf32>) -> tensor<5xf32>
    return %0 : tensor<5xf32>
  }
  func.func private @f(%x: tensor<5xf32>) -> tensor<5xf32> {
    return %x : tensor<5xf32>
  }
}
