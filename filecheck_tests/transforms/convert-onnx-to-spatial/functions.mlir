// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

func.func @Sqrt(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Sqrt %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Sqrt(
// CHECK-NEXT: %r = spat.elementwise_plan sqrt %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Exp(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Exp %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Exp(
// CHECK-NEXT: %r = spat.elementwise_plan exp %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Log(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Log %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Log(
// CHECK-NEXT: %r = spat.elementwise_plan log %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Erf(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Erf %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Erf(
// CHECK-NEXT: %r = spat.elementwise_plan erf %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Reciprocal(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Reciprocal %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Reciprocal(
// CHECK-NEXT: %r = spat.elementwise_plan recip %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>
