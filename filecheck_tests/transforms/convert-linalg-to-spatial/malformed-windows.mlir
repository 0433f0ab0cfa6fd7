// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x0: tensor<4xf32>, %x1: tensor<3xf32>, %o: tensor<3xf32>) -> tensor<3xf32> {
  %r = linalg.conv_1d ins(%x0, %x1 : tensor<4xf32>, tensor<3xf32>)
      outs(%o : tensor<3xf32>) -> tensor<3xf32>
  func.return %r : tensor<3xf32>
}
// CHECK: linalg.conv_1d: it indexes operand #0 outside an axis of size 4

// -----

func.func @main(%x0: tensor<1x1x4xf32>, %x1: tensor<2xf32>, %o: tensor<1x1x3xf32>) -> tensor<1x1x3xf32> {
  %r = linalg.pooling_ncw_sum {strides = dense<0> : tensor<1xi64>} ins(%x0, %x1 : tensor<1x1x4xf32>, tensor<2xf32>)
      outs(%o : tensor<1x1x3xf32>) -> tensor<1x1x3xf32>
  func.return %r : tensor<1x1x3xf32>
}
// CHECK: strides must be 1 positive numbers

// -----

func.func @main(%x0: tensor<1x1x4xf32>, %x1: tensor<2xf32>, %o: tensor<1x1x3xf32>) -> tensor<1x1x3xf32> {
  %r = linalg.pooling_ncw_sum {dilations = 1} ins(%x0, %x1 : tensor<1x1x4xf32>, tensor<2xf32>)
      outs(%o : tensor<1x1x3xf32>) -> tensor<1x1x3xf32>
  func.return %r : tensor<1x1x3xf32>
}
// CHECK: needs a list dilations
