builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2, crossbar_count = 1, crossbar_size = [4, 2], weight_bits = 4>, pim.options = {rewrite_crossbars = true}} {
  func.func @main(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
    %w = pim.constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> : tensor<4x4xf32>
    %y = spat.gemm_plan %x, %w {mapping = #spat.mapping<"streamed-patch", tile = 2, output_parts = 2, phase = 1, resident = 1>} : (tensor<2x4xf32>, tensor<4x4xf32>) -> tensor<2x4xf32>
    func.return %y : tensor<2x4xf32>
  }
}
