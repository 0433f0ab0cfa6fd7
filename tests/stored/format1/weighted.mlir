builtin.module attributes {pim.target = #pim.target<"rram144">} {
  func.func @main(%0: tensor<1x20xf32>) -> tensor<1x15xf32> attributes {pim.inputs = [#pim.port<"x", [1, 20]>], pim.outputs = [#pim.port<"y", [1, 15]>]} {
    %1 = onnx.Constant #pim.external<"weighted.weights.npz", "ac1ff07a3ca2dafc", "ac1ff07a3ca2dafcf27e2fccc08e8c893ad1485b0f47236b41e316f1a33ae670"> {layer = "only"} : tensor<20x15xf32>
    %2 = onnx.MatMul %0, %1 {layer = "only"} : (tensor<1x20xf32>, tensor<20x15xf32>) -> tensor<1x15xf32>
    func.return %2 : tensor<1x15xf32>
  }
}
