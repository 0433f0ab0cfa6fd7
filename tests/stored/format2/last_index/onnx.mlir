func.func @main(%x: tensor<2x3xf32>) -> tensor<2x1xf32> attributes {pim.inputs = [#pim.port<"x", [2, 3], dtype bool>], pim.outputs = [#pim.port<"y", [2, 1], dtype int64>]} {
  %y = onnx.ArgMax %x {axis = 1 : i64, select_last_index = 1 : i64} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  func.return %y : tensor<2x1xf32>
}
