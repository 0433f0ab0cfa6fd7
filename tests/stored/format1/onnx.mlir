builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2>} {
  func.func @main(%x: tensor<1x2x5x3xf32>) -> tensor<1x3x2x1xf32> {
    %w = onnx.Constant #pim.values<[0.25]> : tensor<3x2x2x2xf32>
    %conv = onnx.Conv %x, %w {layer = "conv"} : (tensor<1x2x5x3xf32>, tensor<3x2x2x2xf32>) -> tensor<1x3x4x2xf32>
    %relu = onnx.Relu %conv {layer = "relu"} : (tensor<1x3x4x2xf32>) -> tensor<1x3x4x2xf32>
    %pool = onnx.MaxPoolSingleOut %relu {layer = "pool", kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>} : (tensor<1x3x4x2xf32>) -> tensor<1x3x2x1xf32>
    func.return %pool : tensor<1x3x2x1xf32>
  }
}
