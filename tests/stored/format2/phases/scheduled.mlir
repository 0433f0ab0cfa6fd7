builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, crossbar_count = 1, crossbar_size = [4, 4]>, pim.options = {rewrite_crossbars = true}} {
  func.func @main(%0: tensor<2x4xf32>) -> tensor<2x4xf32> attributes {pim.inputs = [#pim.port<"x", [2, 4]>], pim.outputs = [#pim.port<"y1", [2, 4]>], pim.layers = [{macs = 32 : i64, name = "MatMul_0", op = "gemm", parts = 1 : i64, replicas = 1 : i64, shape = "2x4", strategy = "streamed-patch", resident_crossbars = 0 : i64, first_phase = 1 : i64, last_phase = 1 : i64, written_crossbars = 1 : i64, written_weights = 16 : i64}, {follows = "MatMul_0", name = "Relu_1", op = "relu", shape = "2x4"}, {macs = 32 : i64, name = "MatMul_2", op = "gemm", parts = 1 : i64, replicas = 1 : i64, shape = "2x4", strategy = "streamed-patch", resident_crossbars = 0 : i64, first_phase = 2 : i64, last_phase = 2 : i64, written_crossbars = 1 : i64, written_weights = 16 : i64}], pim.products = [{macs = 26 : i64, outputs = 8 : i64, terms = 4 : i64, reuse = 4 : i64, input_bits = 8 : i64, sum_bits = 8 : i64}, {macs = 26 : i64, outputs = 8 : i64, terms = 4 : i64, reuse = 4 : i64, input_bits = 8 : i64, sum_bits = 8 : i64}]} {
    %weights = pim.constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> : tensor<1x4x4xf32>
    %weights_1 = pim.constant #pim.values<[-0.5, 0.5, 0.25, 0.0, -0.25, -0.5, 0.5, 0.25, 0.0, -0.25, -0.5, 0.5, 0.25, 0.0, -0.25, -0.5]> : tensor<1x4x4xf32>
    %1 = tensor.empty() : tensor<8xf32>
    %2 = spat.scheduled_compute_batch %lane = 0 to 1 cores [0] (%host = %0 : tensor<2x4xf32>, %host_1 = %weights : tensor<1x4x4xf32>, %host_2 = %weights_1 : tensor<1x4x4xf32>) shared_outs(%out = %1 : tensor<8xf32>) {
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      %c2 = arith.constant 2 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %c0 = arith.constant 0 : index
      %pool = tensor.empty() : tensor<8xf32>
      %pool_1 = tensor.empty() : tensor<8xf32>
      %pool_2 = tensor.empty() : tensor<8xf32>
      %3, %4, %5 = scf.for %6 = %c0 to %c8 step %c1 iter_args(%pool_3 = %pool, %pool_4 = %pool_1, %pool_5 = %pool_2) -> (tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) {
        %7 = pim.lookup %6 in dense<[[4], [0], [1], [6], [5], [2], [7], [3]]> : tensor<8x1xi32>
        %8, %9, %10 = scf.index_switch %7 {layers = ["MatMul_0", "MatMul_0", "MatMul_2", "MatMul_2", "MatMul_0", "MatMul_2", "MatMul_0", "MatMul_2"]} -> tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        case 0 {
          %11 = tensor.collapse_shape %host [[0 : i64, 1 : i64]] : tensor<2x4xf32> into tensor<8xf32>
          %pool_6 = tensor.insert_slice %11 into %pool_5[0] [8] [1] : tensor<8xf32> into tensor<8xf32>
          scf.yield %pool_3, %pool_4, %pool_6 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        case 1 {
          %12 = tensor.empty() : tensor<8xf32>
          %13 = scf.for %14 = %c0 to %c2 step %c1 iter_args(%15 = %12) -> (tensor<8xf32>) {
            %c0_1 = arith.constant 0 : index
            %16 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%14)
            %17 = tensor.extract_slice %pool_5[%16] [4] [1] : tensor<8xf32> to tensor<4xf32>
            %18 = spat.group_vmm %17, %c0_1 relu : tensor<4xf32> to tensor<4xf32>
            %19 = tensor.insert_slice %18 into %15[%16] [4] [1] : tensor<4xf32> into tensor<8xf32>
            scf.yield %19 : tensor<8xf32>
          }
          %pool_7 = tensor.insert_slice %13 into %pool_3[0] [8] [1] : tensor<8xf32> into tensor<8xf32>
          scf.yield %pool_7, %pool_4, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        case 2 {
          %20 = tensor.empty() : tensor<8xf32>
          %21 = scf.for %22 = %c0 to %c2 step %c1 iter_args(%23 = %20) -> (tensor<8xf32>) {
            %c3_1 = arith.constant 3 : index
            %24 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%22)
            %25 = tensor.extract_slice %pool_3[%24] [4] [1] : tensor<8xf32> to tensor<4xf32>
            %26 = spat.group_vmm %25, %c3_1 : tensor<4xf32> to tensor<4xf32>
            %27 = tensor.insert_slice %26 into %23[%24] [4] [1] : tensor<4xf32> into tensor<8xf32>
            scf.yield %27 : tensor<8xf32>
          }
          %pool_8 = tensor.insert_slice %21 into %pool_4[0] [8] [1] : tensor<8xf32> into tensor<8xf32>
          scf.yield %pool_3, %pool_8, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        case 3 {
          spat.parallel_insert_slice %pool_4 into %out[0] [8] [1] : tensor<8xf32> into tensor<8xf32>
          scf.yield %pool_3, %pool_4, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        case 4 {
          spat.define_group %c0, %c4, %c4
          %28 = tensor.collapse_shape %host_1 [[0 : i64, 1 : i64, 2 : i64]] : tensor<1x4x4xf32> into tensor<16xf32>
          spat.write_rows %28, %c0, %c0, %c4 : tensor<16xf32>
          scf.yield %pool_3, %pool_4, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        case 5 {
          spat.define_group %c3, %c4, %c4
          %29 = tensor.collapse_shape %host_2 [[0 : i64, 1 : i64, 2 : i64]] : tensor<1x4x4xf32> into tensor<16xf32>
          spat.write_rows %29, %c3, %c0, %c4 : tensor<16xf32>
          scf.yield %pool_3, %pool_4, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        case 6 {
          spat.define_group %c0, %c0, %c0
          scf.yield %pool_3, %pool_4, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        case 7 {
          spat.define_group %c3, %c0, %c0
          scf.yield %pool_3, %pool_4, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        default {
          scf.yield %pool_3, %pool_4, %pool_5 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
        }
        scf.yield %8, %9, %10 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
      }
      spat.in_parallel {
      ^bb0:
      }
    }
    %30 = spat.blueprint fragment_assembly %2 disjoint complete operand [0] source [0] offsets [0] sizes [8] : tensor<8xf32> -> tensor<8xf32>
    %31 = tensor.expand_shape %30 [[0 : i64, 1 : i64]] output_shape [2, 4] : tensor<8xf32> into tensor<2x4xf32>
    func.return %31 : tensor<2x4xf32>
  }
}
