// Two convolutions on four cores. docs/mapping.md follows them through the planner.
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 4>} {
  func.func @main(%x: tensor<1x16x8x8xf32>) -> tensor<1x64x4x4xf32> {
    %w1 = onnx.Constant #pim.values<[0.25]> : tensor<64x16x3x3xf32>
    %conv1 = onnx.Conv %x, %w1 {layer = "conv1", pads = array<i64: 1, 1, 1, 1>}
        : (tensor<1x16x8x8xf32>, tensor<64x16x3x3xf32>) -> tensor<1x64x8x8xf32>
    %relu = onnx.Relu %conv1 {layer = "relu"} : (tensor<1x64x8x8xf32>) -> tensor<1x64x8x8xf32>
    %w2 = onnx.Constant #pim.values<[0.5]> : tensor<64x64x3x3xf32>
    %conv2 = onnx.Conv %relu, %w2
        {layer = "conv2", pads = array<i64: 1, 1, 1, 1>, strides = array<i64: 2, 2>}
        : (tensor<1x64x8x8xf32>, tensor<64x64x3x3xf32>) -> tensor<1x64x4x4xf32>
    func.return %conv2 : tensor<1x64x4x4xf32>
  }
}
