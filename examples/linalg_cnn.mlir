// A convolution, a relu, a max pool and a dense layer, in upstream dialects alone.
!image = tensor<1x1x6x6xf32>
!maps = tensor<1x2x4x4xf32>
!pooled = tensor<1x2x2x2xf32>
!scores = tensor<1x3xf32>

func.func @main(%image: !image) -> !scores {
  %filters = arith.constant dense<[[[[1.0, 0.0, -1.0], [2.0, 0.0, -2.0], [1.0, 0.0, -1.0]]],
                                   [[[1.0, 2.0, 1.0], [0.0, 0.0, 0.0], [-1.0, -2.0, -1.0]]]]>
      : tensor<2x1x3x3xf32>
  %weight = arith.constant dense<[[0.5, 0.0, -0.5], [0.25, 1.0, 0.0], [0.0, -1.0, 0.75],
                                  [1.0, 0.5, 0.25], [-0.5, 0.0, 1.0], [0.0, 0.25, -0.25],
                                  [0.75, -0.5, 0.0], [-1.0, 1.0, 0.5]]> : tensor<8x3xf32>
  %bias = arith.constant dense<[[0.5, -0.5, 1.0]]> : !scores
  %zeros = arith.constant dense<0.0> : !maps
  %floor = arith.constant dense<0.0> : !pooled
  %window = tensor.empty() : tensor<2x2xf32>

  %conv = linalg.conv_2d_nchw_fchw
      {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%image, %filters : !image, tensor<2x1x3x3xf32>) outs(%zeros : !maps) -> !maps
  %relu = linalg.max ins(%conv, %zeros : !maps, !maps) outs(%zeros : !maps) -> !maps
  %pool = linalg.pooling_nchw_max
      {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%relu, %window : !maps, tensor<2x2xf32>) outs(%floor : !pooled) -> !pooled
  %flat = tensor.collapse_shape %pool [[0], [1, 2, 3]] : !pooled into tensor<1x8xf32>
  %dense = linalg.matmul ins(%flat, %weight : tensor<1x8xf32>, tensor<8x3xf32>)
      outs(%bias : !scores) -> !scores
  func.return %dense : !scores
}
