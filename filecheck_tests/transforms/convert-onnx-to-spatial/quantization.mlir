// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

// The integers stay float32 values.
func.func @QuantizeLinear(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Constant #pim.values<[0.5]> : tensor<f32>
  %b = onnx.Constant #pim.values<[3.0]> : tensor<f32>
  %r = onnx.QuantizeLinear %x, %a, %b {output_dtype = "int8"} : (tensor<2x3xf32>, tensor<f32>, tensor<f32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @QuantizeLinear(
// CHECK-NEXT: %0 = pim.constant #pim.values<[2.0]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = spat.elementwise_plan round %1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %3 = pim.constant #pim.values<[3.0]> : tensor<1x1xf32>
// CHECK-NEXT: %4 = spat.add_plan %2, %3 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %5 = pim.constant #pim.values<[-128.0]> : tensor<1x1xf32>
// CHECK-NEXT: %6 = spat.elementwise_plan max %4, %5 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %7 = pim.constant #pim.values<[127.0]> : tensor<1x1xf32>
// CHECK-NEXT: %r = spat.elementwise_plan min %6, %7 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @DequantizeLinear(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Constant #pim.values<[0.5]> : tensor<f32>
  %b = onnx.Constant #pim.values<[3.0]> : tensor<f32>
  %r = onnx.DequantizeLinear %x, %a, %b : (tensor<2x3xf32>, tensor<f32>, tensor<f32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @DequantizeLinear(
// CHECK-NEXT: %0 = pim.constant #pim.values<[3.0]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan sub %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = pim.constant #pim.values<[0.5]> : tensor<1x1xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %1, %2 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

// For integer values, a quantiser is one plan. Rounding down is an offset before it.
builtin.module attributes {pim.options = {values = "integer"}} {
  func.func @IntQuant(%x: tensor<3xf32>) -> tensor<3xf32> {
    %a = onnx.Constant #pim.values<[1024.0]> : tensor<f32>
    %b = onnx.Constant #pim.values<[3.0]> : tensor<f32>
    %r = onnx.IntQuant %x, %a, %b {low = -7 : i64, high = 7 : i64, rounding_mode = "FLOOR"} : (tensor<3xf32>, tensor<f32>, tensor<f32>) -> tensor<3xf32>
    func.return %r : tensor<3xf32>
  }
}
// CHECK-LABEL: @IntQuant(
// CHECK: [[OFFSET:%.*]] = pim.constant #pim.values<[-511.0]>
// CHECK-NEXT: [[SUM:%.*]] = spat.add_plan %x, [[OFFSET]]
// CHECK: %r = spat.quantize_plan [[SUM]], %a, {{.*}} low -7 high 7
// CHECK-NEXT: func.return %r
