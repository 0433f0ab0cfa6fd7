// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

func.func @Relu(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Relu %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Relu(
// CHECK-NEXT: %r = spat.relu_plan %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Sigmoid(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Sigmoid %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Sigmoid(
// CHECK-NEXT: %r = spat.elementwise_plan sigmoid %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Tanh(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Tanh %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Tanh(
// CHECK-NEXT: %r = spat.elementwise_plan tanh %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @LeakyRelu(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.LeakyRelu %x {alpha = 2.500000e-01 : f32} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @LeakyRelu(
// CHECK-NEXT: %0 = pim.constant #pim.values<[0.25]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %r = spat.elementwise_plan max %x, %1 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @PRelu(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Constant #pim.values<[0.5, 2.0, -1.0]> : tensor<3xf32>
  %r = onnx.PRelu %x, %a : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @PRelu(
// CHECK-NEXT: %0 = spat.relu_plan %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %1 = pim.constant #pim.values<[0.0]> : tensor<1x1xf32>
// CHECK-NEXT: %2 = spat.elementwise_plan min %x, %1 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %3 = pim.constant #pim.values<[0.5, 2.0, -1.0]> : tensor<1x3xf32>
// CHECK-NEXT: %4 = spat.elementwise_plan mul %2, %3 : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %r = spat.add_plan %0, %4 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Clip(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %a = onnx.Constant #pim.values<[-1.0]> : tensor<f32>
  %b = onnx.Constant #pim.values<[6.0]> : tensor<f32>
  %r = onnx.Clip %x, %a, %b : (tensor<2x3xf32>, tensor<f32>, tensor<f32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Clip(
// CHECK-NEXT: %0 = pim.constant #pim.values<[-1.0]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan max %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = pim.constant #pim.values<[6.0]> : tensor<1x1xf32>
// CHECK-NEXT: %r = spat.elementwise_plan min %1, %2 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @HardSigmoid(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.HardSigmoid %x {alpha = 2.500000e-01 : f32} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @HardSigmoid(
// CHECK-NEXT: %0 = pim.constant #pim.values<[0.25]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = pim.constant #pim.values<[0.5]> : tensor<1x1xf32>
// CHECK-NEXT: %3 = spat.add_plan %1, %2 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %4 = spat.relu_plan %3 : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %5 = pim.constant #pim.values<[1.0]> : tensor<1x1xf32>
// CHECK-NEXT: %r = spat.elementwise_plan min %4, %5 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @HardSwish(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.HardSwish %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @HardSwish(
// CHECK-NEXT: %0 = pim.constant #pim.values<[0.16666667]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = pim.constant #pim.values<[0.5]> : tensor<1x1xf32>
// CHECK-NEXT: %3 = spat.add_plan %1, %2 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %4 = spat.relu_plan %3 : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %5 = pim.constant #pim.values<[1.0]> : tensor<1x1xf32>
// CHECK-NEXT: %6 = spat.elementwise_plan min %4, %5 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %6, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @Gelu(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Gelu %x : (tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Gelu(
// CHECK-NEXT: %0 = pim.constant #pim.values<[0.70710677]> : tensor<1x1xf32>
// CHECK-NEXT: %1 = spat.elementwise_plan mul %x, %0 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %2 = spat.elementwise_plan erf %1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %3 = pim.constant #pim.values<[1.0]> : tensor<1x1xf32>
// CHECK-NEXT: %4 = spat.add_plan %2, %3 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %5 = pim.constant #pim.values<[0.5]> : tensor<1x1xf32>
// CHECK-NEXT: %6 = spat.elementwise_plan mul %4, %5 : (tensor<2x3xf32>, tensor<1x1xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: %r = spat.elementwise_plan mul %6, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>
