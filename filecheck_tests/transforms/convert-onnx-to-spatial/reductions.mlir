// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

func.func @GlobalAveragePool(%x: tensor<1x2x2x2xf32>) -> tensor<1x2x1x1xf32> {
  %r = onnx.GlobalAveragePool %x : (tensor<1x2x2x2xf32>) -> tensor<1x2x1x1xf32>
  func.return %r : tensor<1x2x1x1xf32>
}
// CHECK-LABEL: @GlobalAveragePool(
// CHECK-NEXT: %r = spat.reduce_plan mean %x axes [2, 3] : (tensor<1x2x2x2xf32>) -> tensor<1x2x1x1xf32>
// CHECK-NEXT: func.return %r : tensor<1x2x1x1xf32>

// -----

func.func @GlobalMaxPool(%x: tensor<1x2x2x2xf32>) -> tensor<1x2x1x1xf32> {
  %r = onnx.GlobalMaxPool %x : (tensor<1x2x2x2xf32>) -> tensor<1x2x1x1xf32>
  func.return %r : tensor<1x2x1x1xf32>
}
// CHECK-LABEL: @GlobalMaxPool(
// CHECK-NEXT: %r = spat.reduce_plan max %x axes [2, 3] : (tensor<1x2x2x2xf32>) -> tensor<1x2x1x1xf32>
// CHECK-NEXT: func.return %r : tensor<1x2x1x1xf32>

// -----

func.func @ReduceMean(%x: tensor<2x3xf32>) -> tensor<2x1xf32> {
  %r = onnx.ReduceMean %x {axes = array<i64: -1>} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  func.return %r : tensor<2x1xf32>
}
// CHECK-LABEL: @ReduceMean(
// CHECK-NEXT: %r = spat.reduce_plan mean %x axes [1] : (tensor<2x3xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: func.return %r : tensor<2x1xf32>

// -----

// A plan keeps the axis, so a reshape drops it.
func.func @ReduceSum(%x: tensor<2x3xf32>) -> tensor<3xf32> {
  %r = onnx.ReduceSum %x {axes = array<i64: 0>, keepdims = 0 : i64} : (tensor<2x3xf32>) -> tensor<3xf32>
  func.return %r : tensor<3xf32>
}
// CHECK-LABEL: @ReduceSum(
// CHECK-NEXT: %0 = spat.reduce_plan sum %x axes [0] : (tensor<2x3xf32>) -> tensor<1x3xf32>
// CHECK-NEXT: %r = spat.reshape_plan %0 : (tensor<1x3xf32>) -> tensor<3xf32>
// CHECK-NEXT: func.return %r : tensor<3xf32>

// -----

func.func @ReduceMax(%x: tensor<2x3xf32>) -> tensor<1x1xf32> {
  %r = onnx.ReduceMax %x {axes = array<i64: 0, 1>} : (tensor<2x3xf32>) -> tensor<1x1xf32>
  func.return %r : tensor<1x1xf32>
}
// CHECK-LABEL: @ReduceMax(
// CHECK-NEXT: %r = spat.reduce_plan max %x axes [0, 1] : (tensor<2x3xf32>) -> tensor<1x1xf32>
// CHECK-NEXT: func.return %r : tensor<1x1xf32>

// -----

func.func @Softmax(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Softmax %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Softmax(
// CHECK-NEXT: %r = spat.softmax_plan %x axis 1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

// The maximum is taken off first, so that no exponential overflows.
func.func @LogSoftmax(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.LogSoftmax %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @LogSoftmax(
// CHECK-NEXT: %0 = spat.reduce_plan max %x axes [1] : (tensor<2x3xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan sub %x, %0 : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = spat.elementwise_plan exp %1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %3 = spat.reduce_plan sum %2 axes [1] : (tensor<2x3xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %4 = spat.elementwise_plan log %3 : (tensor<2x1xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %r = spat.elementwise_plan sub %1, %4 : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>
