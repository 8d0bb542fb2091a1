// RUN: tfmill opt %s -tfl-if-outline -tfl-while-loop-outline -tfl-while-loop-outline -tfl-trim-funcs-tf=trim-funcs-allowlist=count

func.func @count(%limit: tensor<i32>, %twice: tensor<i1>) -> tensor<i32> {
  %one = arith.constant dense<1> : tensor<i32>
  %out = "tfl.while"(%one) ({
  ^bb0(%i: tensor<i32>):
    %go = "tfl.less"(%i, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tfl.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>):
    %step = "tfl.if"(%twice) ({
      "tfl.yield"(%i) : (tensor<i32>) -> ()
    }, {
      "tfl.yield"(%one) : (tensor<i32>) -> ()
    }) : (tensor<i1>) -> tensor<i32>
    %next = tfl.add %i, %step {fused_activation_function = "NONE"} : tensor<i32>
    "tfl.yield"(%next) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  return %out : tensor<i32>
}

func.func @unlisted() {
  return
}
