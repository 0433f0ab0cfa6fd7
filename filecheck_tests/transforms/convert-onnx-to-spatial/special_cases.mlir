// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-onnx-to-spatial | filecheck %s

// A scalar gains an axis, and its port does not. Div by a constant is a Mul.
// CHECK-LABEL: @scalar(%x: tensor<1xf32>) -> tensor<1xf32>
// CHECK-SAME: #pim.port<"input0", []>
// CHECK-NEXT: %[[C:.*]] = pim.constant #pim.values<[0.25]> : tensor<1xf32>
// CHECK-NEXT: spat.elementwise_plan mul %x, %[[C]] {layer = "div"}
func.func @scalar(%x: tensor<f32>) -> tensor<f32> {
  %c = onnx.Constant #pim.values<[4.0]> : tensor<f32>
  %y = onnx.Div %x, %c {layer = "div"} : (tensor<f32>, tensor<f32>) -> tensor<f32>
  func.return %y : tensor<f32>
}

// -----

// The partial windows of ceil_mode are padded, and divided by what they really hold.
// CHECK-LABEL: @ceil_mode
// CHECK-NEXT: spat.pool_plan sum %x {{.*}}0, 0, 1, 1
// CHECK-NEXT: pim.constant #pim.values<[0.25, 0.5, 0.5, 1.0]> : tensor<1x1x2x2xf32>
// CHECK-NEXT: spat.elementwise_plan mul
func.func @ceil_mode(%x: tensor<1x4x3x3xf32>) -> tensor<1x4x2x2xf32> {
  %y = onnx.AveragePool %x {kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>, ceil_mode = 1 : i64}
      : (tensor<1x4x3x3xf32>) -> tensor<1x4x2x2xf32>
  func.return %y : tensor<1x4x2x2xf32>
}

// -----

// CHECK-LABEL: @whole_image
// CHECK-NEXT: spat.reduce_plan max %x
func.func @whole_image(%x: tensor<1x4x3x3xf32>) -> tensor<1x4x1x1xf32> {
  %y = onnx.MaxPoolSingleOut %x {kernel_shape = array<i64: 3, 3>} : (tensor<1x4x3x3xf32>) -> tensor<1x4x1x1xf32>
  func.return %y : tensor<1x4x1x1xf32>
}

// -----

// Each of the four phases has its own output channels, so the kernel is 1x1.
// CHECK-LABEL: @phases
// CHECK: spat.conv2d_plan %x, {{.*}}tensor<12x2x1x1xf32>) -> tensor<1x12x4x4xf32>
// CHECK-NEXT: spat.reshape_plan
// CHECK-NEXT: spat.transpose_plan
// CHECK-NEXT: spat.reshape_plan
// CHECK-NEXT: func.return
func.func @phases(%x: tensor<1x2x4x4xf32>) -> tensor<1x3x8x8xf32> {
  %w = onnx.Constant #pim.values<[1.0]> : tensor<2x3x2x2xf32>
  %y = onnx.ConvTranspose %x, %w {strides = array<i64: 2, 2>} : (tensor<1x2x4x4xf32>, tensor<2x3x2x2xf32>) -> tensor<1x3x8x8xf32>
  func.return %y : tensor<1x3x8x8xf32>
}

// -----

// The transpose and alpha go into the weight.
// CHECK-LABEL: @gemm
// CHECK-NEXT: %[[W:.*]] = pim.constant #pim.values<[2.0, 6.0, 4.0, 8.0]>
// CHECK-NEXT: spat.gemm_plan %x, %[[W]] :
func.func @gemm(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
  %y = onnx.Gemm %x, %w {alpha = 2.0 : f32, transB = 1 : i64} : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  func.return %y : tensor<1x2xf32>
}

// -----

// CHECK: layer 'conv': onnx.Conv: the weight must be constant
func.func @weight_at_run_time(%x: tensor<1x1x1xf32>) -> tensor<1x1x1xf32> {
  %y = onnx.Conv %x, %x {layer = "conv"} : (tensor<1x1x1xf32>, tensor<1x1x1xf32>) -> tensor<1x1x1xf32>
  func.return %y : tensor<1x1x1xf32>
}
