// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

// The shorter operand gains axes in front, as in numpy.
func.func @Add(%x: tensor<2x3xf32>, %y: tensor<3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Add %x, %y : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Add(
// CHECK-NEXT: %0 = spat.reshape_plan %y : (tensor<3xf32>) -> tensor<1x3xf32>
// CHECK-NEXT: %r = spat.add_plan %x, %0 : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Sub(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Sub %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Sub(
// CHECK-NEXT: %r = spat.elementwise_plan sub %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

// A constant comes second.
func.func @Mul(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Constant #pim.values<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %r = onnx.Mul %a, %x : (tensor<3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Mul(
// CHECK-NEXT: %0 = pim.constant #pim.values<[1.0, 2.0, 3.0]> : tensor<1x3xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

// There is no division, only a reciprocal.
func.func @Div(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Div %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Div(
// CHECK-NEXT: %0 = spat.elementwise_plan recip %y : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

// A whole exponent is a chain of products.
func.func @Pow(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Constant #pim.values<[3.0]> : tensor<f32>
  %r = onnx.Pow %x, %a : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Pow(
// CHECK-NEXT: %0 = spat.elementwise_plan mul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %0, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Max(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Max %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Max(
// CHECK-NEXT: %r = spat.elementwise_plan max %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Min(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Min %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Min(
// CHECK-NEXT: %r = spat.elementwise_plan min %x, %y : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Neg(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Neg %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Neg(
// CHECK-NEXT: %0 = pim.constant #pim.values<[-1.0]> : tensor<1x1xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Abs(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Abs %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Abs(
// CHECK-NEXT: %0 = pim.constant #pim.values<[0.0]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan sub %0, %x : (tensor<1x1xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %r = spat.elementwise_plan max %x, %1 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>
