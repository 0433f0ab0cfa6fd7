builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2>} {
  func.func @main(%x: tensor<1x5x3x2xf32>) -> tensor<1x2x1x3xf32> attributes {pim.layers = [{name = "conv", op = "conv2d", shape = "1x3x4x2", strategy = "streamed-wide", replicas = 1 : i64, parts = 1 : i64}, {name = "relu", op = "relu", follows = "conv"}, {name = "pool", op = "pool", shape = "1x3x2x1", strategy = "pool", replicas = 1 : i64, parts = 1 : i64}], pim.inputs = [#pim.port<"input0", [1, 2, 5, 3], order [0, 2, 3, 1]>], pim.outputs = [#pim.port<"output0", [1, 3, 2, 1], order [0, 2, 3, 1]>]} {
    %weights = pim.constant #pim.values<"0x0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E"> : tensor<1x12x6xf32>
    %0 = tensor.empty() : tensor<1x4x2x3xf32>
    %1 = spat.graph_compute_batch %lane = 0 to 4 groups [0, 0, 0, 0] [%bank = %weights : tensor<1x12x6xf32>] (%in = %x : tensor<1x5x3x2xf32>) shared_outs(%out = %0 : tensor<1x4x2x3xf32>) attributes {layer = "conv"} {
      %2 = tensor.extract_slice %in[0, %lane, 0, 0] [1, 1, 3, 2] [1, 1, 1, 1] : tensor<1x5x3x2xf32> to tensor<3x2xf32>
      %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<3x2xf32> into tensor<6xf32>
      %4 = affine.apply affine_map<(d0) -> ((d0 + 1))> (%lane)
      %5 = tensor.extract_slice %in[0, %4, 0, 0] [1, 1, 3, 2] [1, 1, 1, 1] : tensor<1x5x3x2xf32> to tensor<3x2xf32>
      %6 = tensor.collapse_shape %5 [[0 : i64, 1 : i64]] : tensor<3x2xf32> into tensor<6xf32>
      %7 = tensor.empty() : tensor<12xf32>
      %8 = tensor.insert_slice %3 into %7[0] [6] [1] : tensor<6xf32> into tensor<12xf32>
      %9 = tensor.insert_slice %6 into %8[6] [6] [1] : tensor<6xf32> into tensor<12xf32>
      %10 = tensor.extract_slice %bank[0, 0, 0] [1, 12, 6] [1, 1, 1] : tensor<1x12x6xf32> to tensor<12x6xf32>
      %11 = spat.vmm %9, %10 relu : (tensor<12xf32>, tensor<12x6xf32>) -> tensor<6xf32>
      %12 = tensor.expand_shape %11 [[0 : i64, 1 : i64]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %12 into %out[0, %lane, 0, 0] [1, 1, 2, 3] [1, 1, 1, 1] : tensor<2x3xf32> into tensor<1x4x2x3xf32>
      }
    }
    %13 = tensor.empty() : tensor<1x2x1x3xf32>
    %14 = spat.graph_compute_batch %lane_1 = 0 to 2 groups [1, 1] (%in_1 = %1 : tensor<1x4x2x3xf32>) shared_outs(%out_1 = %13 : tensor<1x2x1x3xf32>) attributes {layer = "pool"} {
      %15 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%lane_1)
      %16 = tensor.extract_slice %in_1[0, %15, 0, 0] [1, 1, 2, 3] [1, 1, 1, 1] : tensor<1x4x2x3xf32> to tensor<2x3xf32>
      %17 = tensor.collapse_shape %16 [[0 : i64, 1 : i64]] : tensor<2x3xf32> into tensor<6xf32>
      %18 = affine.apply affine_map<(d0) -> (((d0 * 2) + 1))> (%lane_1)
      %19 = tensor.extract_slice %in_1[0, %18, 0, 0] [1, 1, 2, 3] [1, 1, 1, 1] : tensor<1x4x2x3xf32> to tensor<2x3xf32>
      %20 = tensor.collapse_shape %19 [[0 : i64, 1 : i64]] : tensor<2x3xf32> into tensor<6xf32>
      %21 = spat.vmax %17, %20 : tensor<6xf32>
      %22 = tensor.extract_slice %21[0] [3] [1] : tensor<6xf32> to tensor<3xf32>
      %23 = tensor.extract_slice %21[3] [3] [1] : tensor<6xf32> to tensor<3xf32>
      %24 = spat.vmax %22, %23 : tensor<3xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %24 into %out_1[0, %lane_1, 0, 0] [1, 1, 1, 3] [1, 1, 1, 1] : tensor<3xf32> into tensor<1x2x1x3xf32>
      }
    }
    func.return %14 : tensor<1x2x1x3xf32>
  }
}
