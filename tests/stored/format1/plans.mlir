builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2>} {
  func.func @main(%x: tensor<1x2x5x3xf32, #spat.layout<nhwc_row_strip>>) -> tensor<1x3x2x1xf32, #spat.layout<nhwc_row_strip>> {
    %w = pim.constant #pim.values<[0.25]> : tensor<3x2x2x2xf32>
    %conv = spat.conv2d_plan %x, %w {layer = "conv", mapping = #spat.mapping<"streamed-wide", tile = 2, pack = 2>, why = "best trade of time, energy and cores: about 8.1 us on one group; streamed-patch 15.1 us; input-stationary 8.7 us"} : (tensor<1x2x5x3xf32, #spat.layout<nhwc_row_strip>>, tensor<3x2x2x2xf32>) -> tensor<1x3x4x2xf32, #spat.layout<nhwc_row_strip>>
    %relu = spat.relu_plan %conv {layer = "relu", mapping = #spat.mapping<"follow-first", tile = 8192>} : (tensor<1x3x4x2xf32, #spat.layout<nhwc_row_strip>>) -> tensor<1x3x4x2xf32, #spat.layout<nhwc_row_strip>>
    %pool = spat.pool_plan max %relu kernel [2, 2] strides [2, 2] {layer = "pool", mapping = #spat.mapping<"pool">} : (tensor<1x3x4x2xf32, #spat.layout<nhwc_row_strip>>) -> tensor<1x3x2x1xf32, #spat.layout<nhwc_row_strip>>
    func.return %pool : tensor<1x3x2x1xf32, #spat.layout<nhwc_row_strip>>
  }
}
