// RUN: pimdsl-opt %s --split-input-file -p convert-linalg-to-spatial | filecheck %s

func.func @layer(%x: tensor<1x1x4x4xf32>) -> tensor<1x2x4x4xf32> {
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<0.5> : tensor<2x1x3x3xf32>
  %b = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %e = tensor.empty() : tensor<1x2x4x4xf32>
  %p = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<1x1x4x4xf32> to tensor<1x1x6x6xf32>
  %bias = linalg.broadcast ins(%b : tensor<2xf32>) outs(%e : tensor<1x2x4x4xf32>) dimensions = [0, 2, 3]
  %conv = linalg.conv_2d_nchw_fchw {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%p, %w : tensor<1x1x6x6xf32>, tensor<2x1x3x3xf32>) outs(%bias : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  %relu = linalg.max ins(%conv, %zeros : tensor<1x2x4x4xf32>, tensor<1x2x4x4xf32>) outs(%e : tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
  func.return %relu : tensor<1x2x4x4xf32>
}
// CHECK-LABEL: @layer
// CHECK-NEXT: %0 = pim.constant #pim.values<[1.0, 2.0]> : tensor<2xf32>
// CHECK-NEXT: %1 = pim.constant #pim.values<[0.5]> : tensor<2x1x3x3xf32>
// CHECK-NEXT: %2 = spat.conv2d_plan %x, %1, %0 pads [1, 1, 1, 1] {layer = "conv"}
// CHECK-NEXT: %relu = spat.relu_plan %2 {layer = "relu"}
// CHECK-NEXT: func.return %relu

// -----

// Ports keep rank 0, but values get an axis.
func.func @rank_0(%x: tensor<f32>) -> tensor<f32> {
  %r = linalg.add ins(%x, %x : tensor<f32>, tensor<f32>) outs(%x : tensor<f32>) -> tensor<f32>
  func.return %r : tensor<f32>
}
// CHECK-LABEL: @rank_0(%x: tensor<1xf32>) -> tensor<1xf32>
// CHECK-SAME: pim.inputs = [#pim.port<"input0", []>]
// CHECK-NEXT: spat.add_plan %x, %x
// CHECK-NEXT: func.return

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %s = math.cos %x : tensor<4xf32>
  %r = linalg.mul ins(%s, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
func.func @other(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.mul ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK-LABEL: @main
// CHECK-NEXT: %s = math.cos %x
// CHECK-NEXT: spat.elementwise_plan mul %s, %x
// CHECK-LABEL: @other
// CHECK-NEXT: linalg.mul
