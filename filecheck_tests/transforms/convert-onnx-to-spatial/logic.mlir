// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

func.func @Less(%x: tensor<3xf32>) -> tensor<3xf32> {
  %k = onnx.Constant #pim.values<[0.5]> : tensor<f32>
  %r = onnx.Less %x, %k : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  func.return %r : tensor<3xf32>
}
// CHECK-LABEL: @Less(
// CHECK:      spat.elementwise_plan sub %k, %x
// CHECK-NEXT: spat.elementwise_plan sign
// CHECK-NEXT: %r = spat.relu_plan

// -----

// Integers are never infinite, so they need no clamps.
func.func @Equal(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32>
    attributes {pim.inputs = [#pim.port<"x", [3], dtype int64, limit 99>, #pim.port<"y", [3]>]} {
  %r = onnx.Equal %x, %y : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  func.return %r : tensor<3xf32>
}
// CHECK-LABEL: @Equal(
// CHECK-SAME: #pim.port<"x", [3], dtype int64, limit 99>
// CHECK-NEXT: spat.elementwise_plan sub %x, %y
// CHECK-NEXT: [[S:%.*]] = spat.elementwise_plan sign
// CHECK-NEXT: spat.elementwise_plan mul [[S]], [[S]]

// -----

// A constant mask of -infinity on finite values is one sum.
func.func @Where(%x: tensor<3xf32>) -> tensor<3xf32> {
  %t = onnx.Tanh %x : (tensor<3xf32>) -> tensor<3xf32>
  %c = onnx.Constant #pim.values<[1.0, 1.0, 0.0]> : tensor<3xf32>
  %low = onnx.Constant #pim.values<[-inf]> : tensor<f32>
  %r = onnx.Where %c, %t, %low : (tensor<3xf32>, tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  func.return %r : tensor<3xf32>
}
// CHECK-LABEL: @Where(
// CHECK-NEXT: %t = spat.elementwise_plan tanh
// CHECK-NEXT: pim.constant #pim.values<"0x0000000000000000000080FF">
// CHECK-NEXT: %r = spat.add_plan %t,

// -----

func.func @Floor(%x: tensor<3xf32>) -> tensor<3xf32> {
  %r = onnx.Floor %x : (tensor<3xf32>) -> tensor<3xf32>
  func.return %r : tensor<3xf32>
}
// CHECK-LABEL: @Floor(
// CHECK-NEXT: [[N:%.*]] = spat.elementwise_plan round %x
// CHECK:      spat.elementwise_plan sign
// CHECK-NEXT: [[E:%.*]] = spat.relu_plan
// CHECK-NEXT: %r = spat.elementwise_plan sub [[N]], [[E]]

// -----

func.func @Round(%x: tensor<3xf32>) -> tensor<3xf32> {
  %s = onnx.Sign %x : (tensor<3xf32>) -> tensor<3xf32>
  %r = onnx.Round %s : (tensor<3xf32>) -> tensor<3xf32>
  func.return %r : tensor<3xf32>
}
// CHECK-LABEL: @Round(
// CHECK-NEXT: %s = spat.elementwise_plan sign %x
// CHECK-NEXT: %r = spat.elementwise_plan round %s

// -----

func.func @Mod(%x: tensor<3xf32>, %y: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %q = onnx.FloorDiv %x, %y : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %r = onnx.Mod %x, %y : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  func.return %q, %r : tensor<3xf32>, tensor<3xf32>
}
// CHECK-LABEL: @Mod(
// CHECK: [[GUESS:%.*]] = spat.elementwise_plan round
// CHECK: %q = spat.elementwise_plan sub [[GUESS]],
// CHECK: %r = spat.add_plan

// -----

func.func @ArgMax(%x: tensor<2x3xf32>) -> tensor<2x1xf32> {
  %r = onnx.ArgMax %x {axis = -1 : i64, select_last_index = 1 : i64} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  func.return %r : tensor<2x1xf32>
}
// CHECK-LABEL: @ArgMax(
// CHECK-NEXT: spat.reduce_plan max %x
// CHECK:      pim.constant #pim.values<[0.0, 1.0, 2.0]>
// CHECK:      %r = spat.reduce_plan max
