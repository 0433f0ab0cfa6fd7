builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1>} {
  func.func @main(%0: tensor<3x4xf32>) -> (tensor<4xf32>, tensor<3x4xf32>) attributes {pim.inputs = [#pim.port<"x", [3, 4]>], pim.outputs = [#pim.port<"y1", [4]>, #pim.port<"y2", [3, 4]>]} {
    %1 = onnx.Constant #pim.values<[1.0]> {layer = "Scan_0"} : tensor<4xf32>
    %2 = onnx.Constant #pim.values<[0.0]> {layer = "Scan_0"} : tensor<3x4xf32>
    %3 = arith.constant {layer = "Scan_0"} 0 : index
    %4 = arith.constant {layer = "Scan_0"} 3 : index
    %5 = arith.constant {layer = "Scan_0"} 1 : index
    %6, %7 = scf.for %step = %3 to %4 step %5 iter_args(%8 = %1, %9 = %2) -> (tensor<4xf32>, tensor<3x4xf32>) {
      %10 = tensor.extract_slice %0[%step, 0] [1, 4] [1, 1] {layer = "Scan_0"} : tensor<3x4xf32> to tensor<1x4xf32>
      %11 = onnx.Reshape %10 {layer = "Scan_0", shape = array<i64: 4>} : (tensor<1x4xf32>) -> tensor<4xf32>
      %12 = onnx.Constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> {layer = "Scan_0/MatMul_0"} : tensor<4x4xf32>
      %13 = onnx.MatMul %8, %12 {layer = "Scan_0/MatMul_0"} : (tensor<4xf32>, tensor<4x4xf32>) -> tensor<4xf32>
      %14 = onnx.Add %13, %11 {layer = "Scan_0/Add_1"} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
      %15 = onnx.Relu %14 {layer = "Scan_0/Relu_2"} : (tensor<4xf32>) -> tensor<4xf32>
      %16 = onnx.Reshape %15 {layer = "Scan_0", shape = array<i64: 1, 4>} : (tensor<4xf32>) -> tensor<1x4xf32>
      %17 = tensor.insert_slice %16 into %9[%step, 0] [1, 4] [1, 1] {layer = "Scan_0"} : tensor<1x4xf32> into tensor<3x4xf32>
      scf.yield {layer = "Scan_0"} %14, %17 : tensor<4xf32>, tensor<3x4xf32>
    } {layer = "Scan_0"}
    func.return %6, %7 : tensor<4xf32>, tensor<3x4xf32>
  }
}
