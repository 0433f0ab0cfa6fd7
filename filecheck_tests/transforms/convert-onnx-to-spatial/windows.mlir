// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

func.func @Conv(%x: tensor<1x1x4x4xf32>) -> tensor<1x1x2x2xf32> {
  %a = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %b = onnx.Constant #pim.values<[5.0]> : tensor<1xf32>
  %r = onnx.Conv %x, %a, %b {strides = array<i64: 2, 2>} : (tensor<1x1x4x4xf32>, tensor<1x1x2x2xf32>, tensor<1xf32>) -> tensor<1x1x2x2xf32>
  func.return %r : tensor<1x1x2x2xf32>
}
// CHECK-LABEL: @Conv(
// CHECK-NEXT: %a = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
// CHECK-NEXT: %b = pim.constant #pim.values<[5.0]> : tensor<1xf32>
// CHECK-NEXT: %r = spat.conv2d_plan %x, %a, %b strides [2, 2] : (tensor<1x1x4x4xf32>, tensor<1x1x2x2xf32>, tensor<1xf32>) -> tensor<1x1x2x2xf32>
// CHECK-NEXT: func.return %r : tensor<1x1x2x2xf32>

// -----

// One image axis becomes an image of one row.
func.func @Conv_in_one_axis(%x: tensor<1x1x4xf32>) -> tensor<1x1x3xf32> {
  %a = onnx.Constant #pim.values<[1.0, 2.0]> : tensor<1x1x2xf32>
  %r = onnx.Conv %x, %a : (tensor<1x1x4xf32>, tensor<1x1x2xf32>) -> tensor<1x1x3xf32>
  func.return %r : tensor<1x1x3xf32>
}
// CHECK-LABEL: @Conv_in_one_axis(
// CHECK-NEXT: %0 = spat.reshape_plan %x : (tensor<1x1x4xf32>) -> tensor<1x1x1x4xf32>
// CHECK-NEXT: %1 = pim.constant #pim.values<[1.0, 2.0]> : tensor<1x1x1x2xf32>
// CHECK-NEXT: %2 = spat.conv2d_plan %0, %1 : (tensor<1x1x1x4xf32>, tensor<1x1x1x2xf32>) -> tensor<1x1x1x3xf32>
// CHECK-NEXT: %r = spat.reshape_plan %2 : (tensor<1x1x1x3xf32>) -> tensor<1x1x3xf32>
// CHECK-NEXT: func.return %r : tensor<1x1x3xf32>

// -----

// Without a stride, it is a padded convolution with the kernel flipped.
func.func @ConvTranspose(%x: tensor<1x1x2x2xf32>) -> tensor<1x1x3x3xf32> {
  %a = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %r = onnx.ConvTranspose %x, %a : (tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x1x3x3xf32>
  func.return %r : tensor<1x1x3x3xf32>
}
// CHECK-LABEL: @ConvTranspose(
// CHECK-NEXT: %0 = pim.constant #pim.values<[4.0, 3.0, 2.0, 1.0]> : tensor<1x1x2x2xf32>
// CHECK-NEXT: %r = spat.conv2d_plan %x, %0 pads [1, 1, 1, 1] : (tensor<1x1x2x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x1x3x3xf32>
// CHECK-NEXT: func.return %r : tensor<1x1x3x3xf32>

// -----

func.func @MaxPoolSingleOut(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32> {
  %r = onnx.MaxPoolSingleOut %x {kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>} : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
  func.return %r : tensor<1x2x2x2xf32>
}
// CHECK-LABEL: @MaxPoolSingleOut(
// CHECK-NEXT: %r = spat.pool_plan max %x kernel [2, 2] strides [2, 2] : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
// CHECK-NEXT: func.return %r : tensor<1x2x2x2xf32>

// -----

func.func @AveragePool(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32> {
  %r = onnx.AveragePool %x {kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>} : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
  func.return %r : tensor<1x2x2x2xf32>
}
// CHECK-LABEL: @AveragePool(
// CHECK-NEXT: %r = spat.pool_plan mean %x kernel [2, 2] strides [2, 2] : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
// CHECK-NEXT: func.return %r : tensor<1x2x2x2xf32>
