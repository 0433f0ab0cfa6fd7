// RUN: pimdsl-opt %s --split-input-file -p onnx-simplify | filecheck %s

// The pad and the batch norm join the convolution, which keeps its layer.
// CHECK-LABEL: @conv
// CHECK-NEXT: %[[W:.*]] = onnx.Constant #pim.values<[2.0, 6.0]>
// CHECK-NEXT: %[[B:.*]] = onnx.Constant #pim.values<[-2.0, -6.0]>
// CHECK-NEXT: %[[Y:.*]] = onnx.Conv %x, %[[W]], %[[B]] {layer = "conv", pads = array<i64: 1, 2>}
// CHECK-NEXT: func.return %[[Y]]
func.func @conv(%x: tensor<1x1x4xf32>) -> tensor<1x2x7xf32> {
  %w = onnx.Constant #pim.values<[1.0, 2.0]> : tensor<2x1x1xf32>
  %s = onnx.Constant #pim.values<[2.0, 3.0]> : tensor<2xf32>
  %one = onnx.Constant #pim.values<[1.0]> : tensor<2xf32>
  %p = onnx.Pad %x {pads = array<i64: 0, 0, 1, 0, 0, 2>} : (tensor<1x1x4xf32>) -> tensor<1x1x7xf32>
  %c = onnx.Conv %p, %w {layer = "conv"} : (tensor<1x1x7xf32>, tensor<2x1x1xf32>) -> tensor<1x2x7xf32>
  %y = onnx.BatchNormalizationInferenceMode %c, %s, %s, %s, %one {epsilon = 0.0 : f32, layer = "norm"}
      : (tensor<1x2x7xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2x7xf32>
  func.return %y : tensor<1x2x7xf32>
}

// -----

// A bias, here the result of an op on constants, makes a MatMul a Gemm.
// CHECK-LABEL: @dense
// CHECK-DAG: %w = onnx.Constant
// CHECK-DAG: %[[B:.*]] = onnx.Constant #pim.values<[-1.0, -2.0]>
// CHECK-NEXT: %[[Y:.*]] = onnx.Gemm %x, %w, %[[B]]
// CHECK-NEXT: func.return %[[Y]]
func.func @dense(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
  %c = onnx.Constant #pim.values<[1.0, 2.0]> : tensor<2xf32>
  %b = onnx.Neg %c : (tensor<2xf32>) -> tensor<2xf32>
  %m = onnx.MatMul %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %y = onnx.Add %b, %m : (tensor<2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
  func.return %y : tensor<1x2xf32>
}

// -----

// A product with two users keeps its weight, and the batch norm is spelt out.
// CHECK-LABEL: @shared
// CHECK: %m = onnx.MatMul %x, %w
// CHECK: %[[S:.*]] = onnx.Mul %m
// CHECK-NEXT: %[[Y:.*]] = onnx.Add %[[S]]
// CHECK-NEXT: func.return %m, %[[Y]]
func.func @shared(%x: tensor<1x2xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>) {
  %w = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
  %s = onnx.Constant #pim.values<[2.0, 3.0]> : tensor<2xf32>
  %m = onnx.MatMul %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %y = onnx.BatchNormalizationInferenceMode %m, %s, %s, %s, %s
      : (tensor<1x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  func.return %m, %y : tensor<1x2xf32>, tensor<1x2xf32>
}

// -----

// CHECK-LABEL: @there_and_back
// CHECK-NEXT: func.return %x
func.func @there_and_back(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %b = onnx.Flatten %a {axis = 0 : i64} : (tensor<3x2xf32>) -> tensor<1x6xf32>
  %c = onnx.Reshape %b {shape = array<i64: 3, 2>} : (tensor<1x6xf32>) -> tensor<3x2xf32>
  %y = onnx.Transpose %c {perm = array<i64: 1, 0>} : (tensor<3x2xf32>) -> tensor<2x3xf32>
  func.return %y : tensor<2x3xf32>
}

// -----

// A loop stops collecting a sequence that nothing uses.
// CHECK-LABEL: @unused_sequence
// CHECK:       scf.for {{.*}} iter_args(%h = %x) -> (tensor<1x2xf32>) {
// CHECK-NEXT:    %next = onnx.Tanh %h
// CHECK-NEXT:    scf.yield %next : tensor<1x2xf32>
func.func @unused_sequence(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zeros = onnx.Constant #pim.values<[0.0]> : tensor<3x2xf32>
  %all, %last = scf.for %t = %c0 to %c3 step %c1 iter_args(%ys = %zeros, %h = %x) -> (tensor<3x2xf32>, tensor<1x2xf32>) {
    %next = onnx.Tanh %h : (tensor<1x2xf32>) -> tensor<1x2xf32>
    %more = tensor.insert_slice %next into %ys[%t, 0] [1, 2] [1, 1] : tensor<1x2xf32> into tensor<3x2xf32>
    scf.yield %more, %next : tensor<3x2xf32>, tensor<1x2xf32>
  }
  func.return %last : tensor<1x2xf32>
}
