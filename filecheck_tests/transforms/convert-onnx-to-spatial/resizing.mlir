// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

func.func @Resize(%x: tensor<1x1x1x2xf32>) -> tensor<1x1x1x4xf32> {
  %r = onnx.Resize %x {sizes = array<i64: 1, 1, 1, 4>} : (tensor<1x1x1x2xf32>) -> tensor<1x1x1x4xf32>
  func.return %r : tensor<1x1x1x4xf32>
}
// CHECK-LABEL: @Resize(
// CHECK-NEXT: %r = spat.gather_plan %x axis 3 indices [0, 0, 1, 1] : (tensor<1x1x1x2xf32>) -> tensor<1x1x1x4xf32>
// CHECK-NEXT: func.return %r : tensor<1x1x1x4xf32>

// -----

// Each element is a weighted sum of two neighbours.
func.func @Resize_linear(%x: tensor<1x1x1x2xf32>) -> tensor<1x1x1x4xf32> {
  %r = onnx.Resize %x {sizes = array<i64: 1, 1, 1, 4>, mode = "linear"} : (tensor<1x1x1x2xf32>) -> tensor<1x1x1x4xf32>
  func.return %r : tensor<1x1x1x4xf32>
}
// CHECK-LABEL: @Resize_linear(
// CHECK-NEXT: %0 = spat.gather_plan %x axis 3 indices [0, 0, 0, 1] : (tensor<1x1x1x2xf32>) -> tensor<1x1x1x4xf32>
// CHECK-NEXT: %1 = pim.constant #pim.values<[0.25, 0.75, 0.25, 0.75]> : tensor<1x1x1x4xf32>
// CHECK-NEXT: %2 = spat.elementwise_plan mul %0, %1 : (tensor<1x1x1x4xf32>, tensor<1x1x1x4xf32>) -> tensor<1x1x1x4xf32>
// CHECK-NEXT: %3 = spat.gather_plan %x axis 3 indices [0, 1, 1, 1] : (tensor<1x1x1x2xf32>) -> tensor<1x1x1x4xf32>
// CHECK-NEXT: %4 = pim.constant #pim.values<[0.75, 0.25, 0.75, 0.25]> : tensor<1x1x1x4xf32>
// CHECK-NEXT: %5 = spat.elementwise_plan mul %3, %4 : (tensor<1x1x1x4xf32>, tensor<1x1x1x4xf32>) -> tensor<1x1x1x4xf32>
// CHECK-NEXT: %r = spat.add_plan %2, %5 : (tensor<1x1x1x4xf32>, tensor<1x1x1x4xf32>) -> tensor<1x1x1x4xf32>
// CHECK-NEXT: func.return %r : tensor<1x1x1x4xf32>
