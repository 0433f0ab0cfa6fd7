// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

// The four constants become one scale and one shift.
func.func @BatchNormalizationInferenceMode(%x: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
  %a = onnx.Constant #pim.values<[2.0, 6.0]> : tensor<2xf32>
  %b = onnx.Constant #pim.values<[1.0]> : tensor<2xf32>
  %c = onnx.Constant #pim.values<[3.0, 5.0]> : tensor<2xf32>
  %d = onnx.Constant #pim.values<[4.0, 9.0]> : tensor<2xf32>
  %r = onnx.BatchNormalizationInferenceMode %x, %a, %b, %c, %d {epsilon = 0.000000e+00 : f32} : (tensor<1x2x3xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2x3xf32>
  func.return %r : tensor<1x2x3xf32>
}
// CHECK-LABEL: @BatchNormalizationInferenceMode(
// CHECK-NEXT: %0 = pim.constant #pim.values<[1.0, 2.0]> : tensor<1x2x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan mul %x, %0 : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x2x3xf32>
// CHECK-NEXT: %2 = pim.constant #pim.values<[-2.0, -9.0]> : tensor<1x2x1xf32>
// CHECK-NEXT: %r = spat.add_plan %1, %2 : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x2x3xf32>
// CHECK-NEXT: func.return %r : tensor<1x2x3xf32>

// -----

func.func @LayerNormalization(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Constant #pim.values<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %b = onnx.Constant #pim.values<[4.0, 5.0, 6.0]> : tensor<3xf32>
  %r = onnx.LayerNormalization %x, %a, %b {epsilon = 5.000000e-01 : f32} : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @LayerNormalization(
// CHECK-NEXT: %0 = spat.reduce_plan mean %x axes [1] : (tensor<2x3xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan sub %x, %0 : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = spat.elementwise_plan mul %1, %1 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %3 = spat.reduce_plan mean %2 axes [1] : (tensor<2x3xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %4 = pim.constant #pim.values<[0.5]> : tensor<1x1xf32>
// CHECK-NEXT: %5 = spat.add_plan %3, %4 : (tensor<2x1xf32>, tensor<1x1xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %6 = spat.elementwise_plan sqrt %5 : (tensor<2x1xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %7 = spat.elementwise_plan recip %6 : (tensor<2x1xf32>) -> tensor<2x1xf32>
// CHECK-NEXT: %8 = spat.elementwise_plan mul %1, %7 : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %9 = pim.constant #pim.values<[1.0, 2.0, 3.0]> : tensor<1x3xf32>
// CHECK-NEXT: %10 = spat.elementwise_plan mul %8, %9 : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %11 = pim.constant #pim.values<[4.0, 5.0, 6.0]> : tensor<1x3xf32>
// CHECK-NEXT: %r = spat.add_plan %10, %11 : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @InstanceNormalization(%x: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
  %a = onnx.Constant #pim.values<[2.0, 3.0]> : tensor<2xf32>
  %b = onnx.Constant #pim.values<[4.0, 5.0]> : tensor<2xf32>
  %r = onnx.InstanceNormalization %x, %a, %b {epsilon = 5.000000e-01 : f32} : (tensor<1x2x3xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2x3xf32>
  func.return %r : tensor<1x2x3xf32>
}
// CHECK-LABEL: @InstanceNormalization(
// CHECK-NEXT: %0 = spat.reduce_plan mean %x axes [2] : (tensor<1x2x3xf32>) -> tensor<1x2x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan sub %x, %0 : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x2x3xf32>
// CHECK-NEXT: %2 = spat.elementwise_plan mul %1, %1 : (tensor<1x2x3xf32>, tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
// CHECK-NEXT: %3 = spat.reduce_plan mean %2 axes [2] : (tensor<1x2x3xf32>) -> tensor<1x2x1xf32>
// CHECK-NEXT: %4 = pim.constant #pim.values<[0.5]> : tensor<1x1x1xf32>
// CHECK-NEXT: %5 = spat.add_plan %3, %4 : (tensor<1x2x1xf32>, tensor<1x1x1xf32>) -> tensor<1x2x1xf32>
// CHECK-NEXT: %6 = spat.elementwise_plan sqrt %5 : (tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
// CHECK-NEXT: %7 = spat.elementwise_plan recip %6 : (tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
// CHECK-NEXT: %8 = spat.elementwise_plan mul %1, %7 : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x2x3xf32>
// CHECK-NEXT: %9 = pim.constant #pim.values<[2.0, 3.0]> : tensor<1x2x1xf32>
// CHECK-NEXT: %10 = spat.elementwise_plan mul %8, %9 : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x2x3xf32>
// CHECK-NEXT: %11 = pim.constant #pim.values<[4.0, 5.0]> : tensor<1x2x1xf32>
// CHECK-NEXT: %r = spat.add_plan %10, %11 : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x2x3xf32>
// CHECK-NEXT: func.return %r : tensor<1x2x3xf32>

// -----

func.func @LRN(%x: tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32> {
  %r = onnx.LRN %x {size = 3 : i64, alpha = 7.500000e-01 : f32, beta = 5.000000e-01 : f32} : (tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32>
  func.return %r : tensor<1x3x1x1xf32>
}
// CHECK-LABEL: @LRN(
// CHECK-NEXT: %0 = spat.elementwise_plan mul %x, %x : (tensor<1x3x1x1xf32>, tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %1 = spat.pad_plan %0 low [0, 1, 0, 0] high [0, 1, 0, 0] : (tensor<1x3x1x1xf32>) -> tensor<1x5x1x1xf32>
// CHECK-NEXT: %2 = spat.gather_plan %1 axis 1 indices [0, 1, 2] : (tensor<1x5x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %3 = spat.gather_plan %1 axis 1 indices [1, 2, 3] : (tensor<1x5x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %4 = spat.gather_plan %1 axis 1 indices [2, 3, 4] : (tensor<1x5x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %5 = spat.add_plan %2, %3 : (tensor<1x3x1x1xf32>, tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %6 = spat.add_plan %5, %4 : (tensor<1x3x1x1xf32>, tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %7 = pim.constant #pim.values<[0.25]> : tensor<1x1x1x1xf32>
// CHECK-NEXT: %8 = spat.elementwise_plan mul %6, %7 : (tensor<1x3x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %9 = pim.constant #pim.values<[1.0]> : tensor<1x1x1x1xf32>
// CHECK-NEXT: %10 = spat.add_plan %8, %9 : (tensor<1x3x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %11 = spat.elementwise_plan sqrt %10 : (tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %12 = spat.elementwise_plan recip %11 : (tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %x, %12 : (tensor<1x3x1x1xf32>, tensor<1x3x1x1xf32>) -> tensor<1x3x1x1xf32>
// CHECK-NEXT: func.return %r : tensor<1x3x1x1xf32>
