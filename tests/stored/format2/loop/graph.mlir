builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1>} {
  func.func @main(%0: tensor<3x4xf32>) -> (tensor<4xf32>, tensor<3x4xf32>) attributes {pim.inputs = [#pim.port<"x", [3, 4]>], pim.outputs = [#pim.port<"y1", [4]>, #pim.port<"y2", [3, 4]>], pim.layers = [{name = "Scan_0/MatMul_0", op = "gemm", shape = "1x4", strategy = "streamed-patch", replicas = 1 : i64, parts = 1 : i64, macs = 48 : i64}, {name = "Scan_0/Add_1", op = "add", shape = "4", follows = "Scan_0/MatMul_0"}, {name = "Scan_0/Relu_2", op = "relu", shape = "4", follows = "Scan_0/MatMul_0"}]} {
    %1 = pim.constant #pim.values<[1.0]> : tensor<4xf32>
    %2 = pim.constant #pim.values<[0.0]> : tensor<3x4xf32>
    %3 = arith.constant {layer = "Scan_0"} 0 : index
    %4 = arith.constant {layer = "Scan_0"} 3 : index
    %5 = arith.constant {layer = "Scan_0"} 1 : index
    %weights = pim.constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> : tensor<1x4x4xf32>
    %6 = tensor.empty() : tensor<1x1x1x4xf32>
    %7 = tensor.empty() : tensor<1x1x1x4xf32>
    %8, %9 = scf.for %step = %3 to %4 step %5 iter_args(%10 = %1, %11 = %2) -> (tensor<4xf32>, tensor<3x4xf32>) {
      %12 = tensor.extract_slice %0[%step, 0] [1, 4] [1, 1] {layer = "Scan_0"} : tensor<3x4xf32> to tensor<1x4xf32>
      %13 = tensor.expand_shape %10 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] output_shape [1, 1, 1, 4] : tensor<4xf32> into tensor<1x1x1x4xf32>
      %14 = tensor.collapse_shape %12 [[0 : i64, 1 : i64]] : tensor<1x4xf32> into tensor<4xf32>
      %15 = tensor.expand_shape %14 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] output_shape [1, 1, 1, 4] : tensor<4xf32> into tensor<1x1x1x4xf32>
      %16, %17 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<1x4x4xf32>] (%in = %13 : tensor<1x1x1x4xf32>, %in_1 = %15 : tensor<1x1x1x4xf32>) shared_outs(%out = %6 : tensor<1x1x1x4xf32>, %out_1 = %7 : tensor<1x1x1x4xf32>) attributes {layer = "Scan_0/MatMul_0"} {
        %18 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 1, 4] [1, 1, 1, 1] : tensor<1x1x1x4xf32> to tensor<4xf32>
        %19 = tensor.extract_slice %bank[0, 0, 0] [1, 4, 4] [1, 1, 1] : tensor<1x4x4xf32> to tensor<4x4xf32>
        %20 = spat.vmm %18, %19 : (tensor<4xf32>, tensor<4x4xf32>) -> tensor<4xf32>
        %21 = tensor.extract_slice %in_1[0, 0, 0, 0] [1, 1, 1, 4] [1, 1, 1, 1] : tensor<1x1x1x4xf32> to tensor<4xf32>
        %22 = spat.vadd %20, %21 : tensor<4xf32>
        %23 = spat.relu %22 : tensor<4xf32>
        spat.in_parallel {
          spat.parallel_insert_slice %22 into %out[0, 0, 0, 0] [1, 1, 1, 4] [1, 1, 1, 1] : tensor<4xf32> into tensor<1x1x1x4xf32>
          spat.parallel_insert_slice %23 into %out_1[0, 0, 0, 0] [1, 1, 1, 4] [1, 1, 1, 1] : tensor<4xf32> into tensor<1x1x1x4xf32>
        }
      }
      %24 = tensor.collapse_shape %16 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x1x1x4xf32> into tensor<4xf32>
      %25 = tensor.collapse_shape %17 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x1x1x4xf32> into tensor<4xf32>
      %26 = tensor.expand_shape %25 [[0 : i64, 1 : i64]] output_shape [1, 4] : tensor<4xf32> into tensor<1x4xf32>
      %27 = tensor.insert_slice %26 into %11[%step, 0] [1, 4] [1, 1] {layer = "Scan_0"} : tensor<1x4xf32> into tensor<3x4xf32>
      scf.yield {layer = "Scan_0"} %24, %27 : tensor<4xf32>, tensor<3x4xf32>
    } {layer = "Scan_0"}
    func.return %8, %9 : tensor<4xf32>, tensor<3x4xf32>
  }
}
