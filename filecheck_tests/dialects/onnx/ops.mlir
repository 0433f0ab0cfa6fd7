// RUN: ROUNDTRIP

// Attributes at their default are not printed.
func.func @main(%x: tensor<1x2x5x5xf32>) -> tensor<1x12xf32> {
  %w = onnx.Constant #pim.values<[0.5]> : tensor<3x2x3x3xf32>
  %c = onnx.Conv %x, %w {group = 1 : i64, layer = "conv/1"} : (tensor<1x2x5x5xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x3x3xf32>
  %p = onnx.MaxPoolSingleOut %c {kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>, ceil_mode = 1 : i64} : (tensor<1x3x3x3xf32>) -> tensor<1x3x2x2xf32>
  %f = onnx.Flatten %p : (tensor<1x3x2x2xf32>) -> tensor<1x12xf32>
  %e = onnx.Pad %f {pads = array<i64: 0, 1, 0, -1>, constant_value = 0xFF800000 : f32} : (tensor<1x12xf32>) -> tensor<1x12xf32>
  func.return %e : tensor<1x12xf32>
}
// CHECK:      %w = onnx.Constant #pim.values<[0.5]> : tensor<3x2x3x3xf32>
// CHECK-NEXT: %c = onnx.Conv %x, %w {layer = "conv/1"} : (tensor<1x2x5x5xf32>, tensor<3x2x3x3xf32>) -> tensor<1x3x3x3xf32>
// CHECK-NEXT: %p = onnx.MaxPoolSingleOut %c {kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>, ceil_mode = 1 : i64}
// CHECK-NEXT: %f = onnx.Flatten %p : (tensor<1x3x2x2xf32>) -> tensor<1x12xf32>
// CHECK-NEXT: %e = onnx.Pad %f {pads = array<i64: 0, 1, 0, -1>, constant_value = 0x{{ff|FF}}800000 : f32}
