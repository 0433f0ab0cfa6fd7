// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

// A constant matrix goes to crossbars.
func.func @MatMul(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %a = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
  %r = onnx.MatMul %x, %a : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %r : tensor<2x2xf32>
}
// CHECK-LABEL: @MatMul(
// CHECK-NEXT: %a = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
// CHECK-NEXT: %r = spat.gemm_plan %x, %a : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
// CHECK-NEXT: func.return %r : tensor<2x2xf32>

// -----

// Two run-time matrices are multiplied row by row, on the vector unit.
func.func @MatMul_at_run_time(%x: tensor<2x3xf32>, %y: tensor<3x4xf32>) -> tensor<2x4xf32> {
  %r = onnx.MatMul %x, %y : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  func.return %r : tensor<2x4xf32>
}
// CHECK-LABEL: @MatMul_at_run_time(
// CHECK-NEXT: %0 = spat.transpose_plan %y permutation [1, 0] : (tensor<3x4xf32>) -> tensor<4x3xf32>
// CHECK-NEXT: %r = spat.matmul_plan %x, %0 : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<2x4xf32>
// CHECK-NEXT: func.return %r : tensor<2x4xf32>

// -----

// Beta goes into the bias.
func.func @Gemm(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %a = onnx.Constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
  %b = onnx.Constant #pim.values<[5.0, 6.0]> : tensor<2xf32>
  %r = onnx.Gemm %x, %a, %b {beta = 2.000000e+00 : f32} : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  func.return %r : tensor<1x2xf32>
}
// CHECK-LABEL: @Gemm(
// CHECK-NEXT: %a = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
// CHECK-NEXT: %0 = pim.constant #pim.values<[10.0, 12.0]> : tensor<2xf32>
// CHECK-NEXT: %r = spat.gemm_plan %x, %a, %0 : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
// CHECK-NEXT: func.return %r : tensor<1x2xf32>
