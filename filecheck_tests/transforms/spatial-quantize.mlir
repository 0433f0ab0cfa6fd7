// RUN: pimdsl-opt %s --split-input-file -p spatial-quantize | filecheck %s

// These inputs are bytes, or the model states their scale, so no calibration is needed.

// The weights lie on a grid of 0.25, and keep it. The last sums leave the chip as they are: the
// output's port has their scale, and the bias as its zero point. 2 * -128 + 5 * -128 takes 11 bits.
func.func @sums_are_as_wide_as_their_bounds(%x: tensor<1x2xf32>) -> tensor<1x2xf32>
    attributes {pim.inputs = [#pim.port<"x", [1, 2], dtype int8>]} {
  %w = pim.constant #pim.values<[0.5, -0.25, 1.25, 0.75]> : tensor<2x2xf32>
  %b = pim.constant #pim.values<[1.0, -2.0]> : tensor<2xf32>
  %y = spat.gemm_plan %x, %w, %b : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  func.return %y : tensor<1x2xf32>
}
// CHECK-LABEL: @sums_are_as_wide_as_their_bounds
// CHECK-SAME: (%x: tensor<1x2xi8>) -> tensor<1x2xi11>
// CHECK-SAME: pim.inputs = [#pim.port<"x", [1, 2], dtype int8, scale 1 zero_point 0>]
// CHECK-SAME{LITERAL}: pim.outputs = [#pim.port<"output0", [1, 2], scale 0.25 zero_point [[-4.0, 8.0]]>]
// CHECK-NEXT: %0 = pim.constant #pim.integers<[2, -1, 5, 3]> : tensor<2x2xi4>
// CHECK-NEXT: %1 = spat.gemm_plan %x, %0 : (tensor<1x2xi8>, tensor<2x2xi4>) -> tensor<1x2xi11>
// CHECK-NEXT: func.return %1 : tensor<1x2xi11>

// -----

// The zero point of the unsigned input pads the image and joins the bias. The ReLU is the lower clamp.
func.func @a_layer_and_its_requantization(%x: tensor<1x1x2x2xf32>) -> tensor<1x2x2x2xf32>
    attributes {pim.inputs = [#pim.port<"x", [1, 1, 2, 2], dtype uint8>]} {
  %w = pim.constant #pim.values<[1.0, -2.0, 3.0, 1.0, 5.0, 0.0]> : tensor<2x1x1x3xf32>
  %sums = spat.conv2d_plan %x, %w pads [0, 1, 0, 1] : (tensor<1x1x2x2xf32>, tensor<2x1x1x3xf32>) -> tensor<1x2x2x2xf32>
  %positive = spat.relu_plan %sums : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %scale = pim.constant #pim.values<[16.0]> : tensor<1x1x1x1xf32>
  %zero = pim.constant #pim.values<[-20.0]> : tensor<1x1x1x1xf32>
  %y = spat.quantize_plan %positive, %scale, %zero low -128 high 127 : (tensor<1x2x2x2xf32>, tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x2x2x2xf32>
  func.return %y : tensor<1x2x2x2xf32>
}
// CHECK-LABEL: @a_layer_and_its_requantization
// CHECK-SAME: (%x: tensor<1x1x2x2xi8>) -> tensor<1x2x2x2xi8>
// CHECK-SAME: pim.inputs = [#pim.port<"x", [1, 1, 2, 2], dtype uint8, scale 1 zero_point -128>]
// CHECK-SAME: pim.outputs = [#pim.port<"output0", [1, 2, 2, 2], scale 1 zero_point 0>]
// CHECK-NEXT: %0 = pim.constant #pim.integers<[1, -2, 3, 1, 5, 0]> : tensor<2x1x1x3xi4>
// CHECK-NEXT: %1 = pim.constant #pim.integers<[-56, 456]> : tensor<2xi14>
// CHECK-NEXT: %2 = spat.conv2d_plan %x, %0, %1 pads [0, 1, 0, 1] {pad_value = -128 : i64} : (tensor<1x1x2x2xi8>, tensor<2x1x1x3xi4>, tensor<2xi14>) -> tensor<1x2x2x2xi14>
// CHECK-NEXT: %3 = pim.constant #pim.integers<[4096]> : tensor<1x1x1x1xi14>
// CHECK-NEXT: %4 = spat.requantize_plan %2, %3 shift 16 low -20 high 127 : (tensor<1x2x2x2xi14>, tensor<1x1x1x1xi14>) -> tensor<1x2x2x2xi8>
// CHECK-NEXT: func.return %4 : tensor<1x2x2x2xi8>

// -----

// Both terms are multiplied onto the scale 0.25.
func.func @a_sum_of_unlike_scales(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32>
    attributes {pim.inputs = [#pim.port<"a", [4], dtype int8>, #pim.port<"b", [4], dtype int8>]} {
  %half = pim.constant #pim.values<[0.5]> : tensor<1xf32>
  %three_quarters = pim.constant #pim.values<[0.75]> : tensor<1xf32>
  %0 = spat.elementwise_plan mul %a, %half : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
  %1 = spat.elementwise_plan mul %b, %three_quarters : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
  %y = spat.add_plan %0, %1 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @a_sum_of_unlike_scales
// CHECK-SAME: (%a: tensor<4xi8>, %b: tensor<4xi8>) -> tensor<4xi11>
// CHECK-SAME: pim.inputs = [#pim.port<"a", [4], dtype int8, scale 1 zero_point 0>, #pim.port<"b", [4], dtype int8, scale 1 zero_point 0>]
// CHECK-SAME: pim.outputs = [#pim.port<"output0", [4], scale 0.25 zero_point 0>]
// CHECK-NEXT: %0 = pim.constant #pim.integers<[2]> : tensor<1xi8>
// CHECK-NEXT: %1 = spat.elementwise_plan mul %a, %0 : (tensor<4xi8>, tensor<1xi8>) -> tensor<4xi11>
// CHECK-NEXT: %2 = pim.constant #pim.integers<[3]> : tensor<1xi8>
// CHECK-NEXT: %3 = spat.elementwise_plan mul %b, %2 : (tensor<4xi8>, tensor<1xi8>) -> tensor<4xi11>
// CHECK-NEXT: %4 = spat.elementwise_plan add %1, %3 : (tensor<4xi11>, tensor<4xi11>) -> tensor<4xi11>
// CHECK-NEXT: func.return %4 : tensor<4xi11>

// -----

// x * sigmoid(x) is one function of x, and so one table. Two bits give it four entries.
func.func @a_curve_is_a_table(%real: tensor<4xf32>) -> tensor<4xf32> {
  %scale = pim.constant #pim.values<[1.0]> : tensor<1xf32>
  %zero = pim.constant #pim.values<[0.0]> : tensor<1xf32>
  %x = spat.quantize_plan %real, %scale, %zero low -2 high 1 : (tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<4xf32>
  %gate = spat.elementwise_plan sigmoid %x : (tensor<4xf32>) -> tensor<4xf32>
  %y = spat.elementwise_plan mul %x, %gate : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}
// CHECK-LABEL: @a_curve_is_a_table
// CHECK-SAME: (%real: tensor<4xi2>) -> tensor<4xi16>
// CHECK-SAME: pim.inputs = [#pim.port<"input0", [4], scale 1 zero_point 0>]
// CHECK-SAME: pim.outputs = [#pim.port<"output0", [4], scale 1.5259021896696422e-05 zero_point -15143>]
// CHECK-NEXT: %0 = spat.table_plan %real {table = #pim.integers<[-30767, -32768, -15143, 32767]>} : (tensor<4xi2>) -> tensor<4xi16>
// CHECK-NEXT: func.return %0 : tensor<4xi16>
