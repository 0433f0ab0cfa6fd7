// A feature map that waits for its own mean. docs/scheduling.md shows how it is spilled.
func.func @main(%x: tensor<1x16x32x32xf32>) -> tensor<1x16x32x32xf32> {
  %w = pim.constant #pim.values<[0.25]> : tensor<16x16x1x1xf32>
  %features = spat.conv2d_plan %x, %w {layer = "features"}
      : (tensor<1x16x32x32xf32>, tensor<16x16x1x1xf32>) -> tensor<1x16x32x32xf32>
  %mean = spat.reduce_plan mean %features axes [2, 3] {layer = "mean"}
      : (tensor<1x16x32x32xf32>) -> tensor<1x16x1x1xf32>
  %y = spat.elementwise_plan mul %features, %mean {layer = "scale"}
      : (tensor<1x16x32x32xf32>, tensor<1x16x1x1xf32>) -> tensor<1x16x32x32xf32>
  func.return %y : tensor<1x16x32x32xf32>
}
