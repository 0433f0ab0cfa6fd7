builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2>, pim.options = {rewrite_crossbars = true}} {
  func.func @main(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
    %p = spat.matmul_plan %x, %x {mapping = #spat.mapping<"written", tile = 3, row_block = 3>} : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
    %r = spat.relu_plan %x {mapping = #spat.mapping<"follow-user", tile = 9>} : (tensor<3x3xf32>) -> tensor<3x3xf32>
    %y = spat.add_plan %p, %r {mapping = #spat.mapping<"follow-first", tile = 9>} : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
    func.return %y : tensor<3x3xf32>
  }
}
