// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p onnx-to-pim | filecheck %s

// CHECK: spat.relu: gives an empty tensor, and no result of the function has any elements
func.func @main(%a: tensor<0xf32>) -> tensor<0xf32> {
  %r = spat.relu %a : tensor<0xf32>
  func.return %r : tensor<0xf32>
}

// -----

// CHECK: spat.vadd: stands outside any compute, but the function has reached the scheduled stage
func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
  %r = spat.scheduled_compute cores [0] (%x = %a : tensor<2xf32>) -> tensor<2xf32> {
    spat.yield %x : tensor<2xf32>
  }
  %s = spat.vadd %r, %a : tensor<2xf32>
  func.return %s : tensor<2xf32>
}

// -----

// CHECK: spat.relu_plan: belongs to the plans stage, but the function has reached the scheduled stage
func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
  spat.scheduled_compute cores [0] {
    spat.yield
  }
  %s = spat.relu_plan %a : (tensor<2xf32>) -> tensor<2xf32>
  func.return %s : tensor<2xf32>
}

// -----

// CHECK: tensor.empty: element [2] of result 'output0' depends on a part of this that nothing has written
func.func @main(%a: tensor<2xf32>) -> tensor<4xf32> {
  %e = tensor.empty() : tensor<4xf32>
  %r = tensor.insert_slice %a into %e[0] [2] [1] : tensor<2xf32> into tensor<4xf32>
  func.return %r : tensor<4xf32>
}
