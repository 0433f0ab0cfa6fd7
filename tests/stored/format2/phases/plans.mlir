builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, crossbar_count = 1, crossbar_size = [4, 4]>, pim.options = {rewrite_crossbars = true}} {
  func.func @main(%0: tensor<2x4xf32>) -> tensor<2x4xf32> attributes {pim.inputs = [#pim.port<"x", [2, 4]>], pim.outputs = [#pim.port<"y1", [2, 4]>]} {
    %1 = pim.constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> : tensor<4x4xf32>
    %2 = spat.gemm_plan %0, %1 {layer = "MatMul_0", mapping = #spat.mapping<"streamed-patch", tile = 2, chunk = 2, phase = 1>} : (tensor<2x4xf32>, tensor<4x4xf32>) -> tensor<2x4xf32>
    %3 = spat.relu_plan %2 {layer = "Relu_1", mapping = #spat.mapping<"follow-first", tile = 8192>} : (tensor<2x4xf32>) -> tensor<2x4xf32>
    %4 = pim.constant #pim.values<[-0.5, 0.5, 0.25, 0.0, -0.25, -0.5, 0.5, 0.25, 0.0, -0.25, -0.5, 0.5, 0.25, 0.0, -0.25, -0.5]> : tensor<4x4xf32>
    %5 = spat.gemm_plan %3, %4 {layer = "MatMul_2", mapping = #spat.mapping<"streamed-patch", tile = 2, chunk = 2, phase = 2>} : (tensor<2x4xf32>, tensor<4x4xf32>) -> tensor<2x4xf32>
    func.return %5 : tensor<2x4xf32>
  }
}
