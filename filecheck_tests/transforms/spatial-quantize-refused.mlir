// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p spatial-quantize | filecheck %s

// CHECK: integer values need the range of input 'input0', which the model does not state; give --calibration FILE.npz
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = spat.relu_plan %x : (tensor<4xf32>) -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

// The first product's bounds are too wide to say where its values lie.
// CHECK: spat.gemm_plan: integer values need the range of a tensor here
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> attributes {pim.inputs = [#pim.port<"x", [1, 2], dtype int8>]} {
  %w = pim.constant #pim.values<[0.5, -0.25, 1.25, 0.75]> : tensor<2x2xf32>
  %0 = spat.gemm_plan %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %y = spat.gemm_plan %0, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  func.return %y : tensor<1x2xf32>
}

// -----

// CHECK: spat.relu_plan: is on integers, among plans on f32; use one kind throughout
func.func @main(%x: tensor<4xf32>, %n: tensor<4xi8>) -> (tensor<4xf32>, tensor<4xi8>) {
  %y = spat.relu_plan %n : (tensor<4xi8>) -> tensor<4xi8>
  func.return %x, %y : tensor<4xf32>, tensor<4xi8>
}

// -----

// CHECK: spat.elementwise_plan: its constant is infinite, for which there is no integer
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> attributes {pim.inputs = [#pim.port<"x", [2], dtype int8>]} {
  %c = pim.constant #pim.values<[1.0, inf]> : tensor<2xf32>
  %y = spat.elementwise_plan mul %x, %c : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----

// CHECK: integer values need --weight-bits from 2 to 16, and the chip has 32
builtin.module attributes {pim.target = #pim.target<weight_bits = 32>} {
  func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
    func.return %x : tensor<4xf32>
  }
}
