!x = tensor<1x2x1x2xi8>
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1>, pim.options = {values = "integer"}} {
  func.func @main(%x: !x) -> !x attributes {pim.inputs = [#pim.port<"x", [1, 2, 1, 2], scale 1 zero_point 0>], pim.outputs = [#pim.port<"y", [1, 2, 1, 2], scale [[[[0.5]], [[0.25]]]] zero_point [[[[1]], [[-1]]]]>]} {
    %p = spat.pool_plan max %x kernel [1, 2] pads [0, 1, 0, 0] {pad_value = 20 : i64} : (!x) -> !x
    %counts = pim.constant #pim.integers<[2]> : tensor<1x1x1x1xi8>
    %y = spat.elementwise_plan shift_right %p, %counts : (!x, tensor<1x1x1x1xi8>) -> !x
    func.return %y : !x
  }
}
