builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2, weight_bits = 4, crossbar_count = 1, crossbar_size = [4, 2]>, pim.options = {rewrite_crossbars = true}} {
  func.func @main(%x: tensor<2x4xf32>) -> tensor<2x4xf32> attributes {pim.products = [{macs = 26 : i64, outputs = 8 : i64, terms = 4 : i64, reuse = 4 : i64, input_bits = 8 : i64, sum_bits = 8 : i64}], pim.inputs = [#pim.port<"input0", [2, 4]>], pim.outputs = [#pim.port<"output0", [2, 4]>]} {
    %0 = tensor.collapse_shape %x [[0 : i64, 1 : i64]] : tensor<2x4xf32> into tensor<8xf32>
    %1 = tensor.expand_shape %0 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] output_shape [1, 1, 2, 4] : tensor<8xf32> into tensor<1x1x2x4xf32>
    %weights = pim.constant #pim.values<[-0.5, -0.25, 0.5, -0.5, 0.25, 0.5, 0.0, 0.25, 0.0, 0.25, -0.25, 0.0, -0.5, -0.25, 0.5, -0.5]> : tensor<2x4x2xf32>
    %2 = tensor.empty() : tensor<1x1x2x4xf32>
    %3 = spat.graph_compute_batch %lane = 0 to 2 groups [0, 1] phases [0, 1] [%bank = %weights : tensor<2x4x2xf32>] (%in = %1 : tensor<1x1x2x4xf32>) shared_outs(%out = %2 : tensor<1x1x2x4xf32>) {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c0 = arith.constant 0 : index
      %4 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 2, 4] [1, 1, 1, 1] : tensor<1x1x2x4xf32> to tensor<2x4xf32>
      %5 = tensor.collapse_shape %4 [[0 : i64, 1 : i64]] : tensor<2x4xf32> into tensor<8xf32>
      %6 = tensor.empty() : tensor<4xf32>
      %7 = scf.for %8 = %c0 to %c2 step %c1 iter_args(%9 = %6) -> (tensor<4xf32>) {
        %10 = tensor.extract_slice %bank[%lane, 0, 0] [1, 4, 2] [1, 1, 1] : tensor<2x4x2xf32> to tensor<4x2xf32>
        %11 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%8)
        %12 = tensor.extract_slice %5[%11] [4] [1] : tensor<8xf32> to tensor<4xf32>
        %13 = spat.vmm %12, %10 : (tensor<4xf32>, tensor<4x2xf32>) -> tensor<2xf32>
        %14 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%8)
        %15 = tensor.insert_slice %13 into %9[%14] [2] [1] : tensor<2xf32> into tensor<4xf32>
        scf.yield %15 : tensor<4xf32>
      }
      %16 = tensor.expand_shape %7 [[0 : i64, 1 : i64]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
      %17 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%lane)
      spat.in_parallel {
        spat.parallel_insert_slice %16 into %out[0, 0, 0, %17] [1, 1, 2, 2] [1, 1, 1, 1] : tensor<2x2xf32> into tensor<1x1x2x4xf32>
      }
    }
    %18 = tensor.collapse_shape %3 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x1x2x4xf32> into tensor<8xf32>
    %y = tensor.expand_shape %18 [[0 : i64, 1 : i64]] output_shape [2, 4] : tensor<8xf32> into tensor<2x4xf32>
    func.return %y : tensor<2x4xf32>
  }
}
