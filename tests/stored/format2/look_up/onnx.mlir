builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1>} {
  func.func @main(%0: tensor<2xf32>, %1: tensor<2xf32>) -> (tensor<2x4xf32>, tensor<2xf32>) attributes {pim.inputs = [#pim.port<"ids", [2], dtype int64, range [-4, 3]>, #pim.port<"n", [2], dtype int64, limit 5592405>], pim.outputs = [#pim.port<"y1", [2, 4]>, #pim.port<"y2", [2], dtype int64>]} {
    %2 = onnx.Constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> {layer = "Gather_0"} : tensor<4x4xf32>
    %3 = onnx.Embedding %2, %0 {layer = "Gather_0"} : (tensor<4x4xf32>, tensor<2xf32>) -> tensor<2x4xf32>
    %4 = onnx.Sin %3 {layer = "Sin_1"} : (tensor<2x4xf32>) -> tensor<2x4xf32>
    %5 = onnx.Sign %4 {layer = "Sign_2"} : (tensor<2x4xf32>) -> tensor<2x4xf32>
    %6 = onnx.Constant #pim.values<[3.0]> {layer = "Mul_3"} : tensor<f32>
    %7 = onnx.Mul %1, %6 {layer = "Mul_3"} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
    %8 = onnx.Constant #pim.values<[1.0]> {layer = "Add_4"} : tensor<f32>
    %9 = onnx.Add %7, %8 {layer = "Add_4"} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
    func.return %5, %9 : tensor<2x4xf32>, tensor<2xf32>
  }
}
