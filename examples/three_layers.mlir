// Three layers that take 12 crossbars, on a chip with 8. docs/rewriting.md cuts them into phases.
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2, crossbar_count = 4>} {
  func.func @main(%x: tensor<1x256xf32>) -> tensor<1x160xf32> {
    %w1 = onnx.Constant #pim.values<[0.25]> : tensor<256x256xf32>
    %fc1 = onnx.MatMul %x, %w1 {layer = "fc1"}
        : (tensor<1x256xf32>, tensor<256x256xf32>) -> tensor<1x256xf32>
    %w2 = onnx.Constant #pim.values<[0.5]> : tensor<256x160xf32>
    %fc2 = onnx.MatMul %fc1, %w2 {layer = "fc2"}
        : (tensor<1x256xf32>, tensor<256x160xf32>) -> tensor<1x160xf32>
    %w3 = onnx.Constant #pim.values<[0.125]> : tensor<160x160xf32>
    %fc3 = onnx.MatMul %fc2, %w3 {layer = "fc3"}
        : (tensor<1x160xf32>, tensor<160x160xf32>) -> tensor<1x160xf32>
    func.return %fc3 : tensor<1x160xf32>
  }
}
