builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2>} {
  func.func @main(%x: tensor<1x5x3x2xf32>) -> tensor<1x2x1x3xf32> attributes {pim.layers = [{name = "conv", op = "conv2d", shape = "1x3x4x2", strategy = "streamed-wide", replicas = 1 : i64, parts = 1 : i64}, {name = "relu", op = "relu", follows = "conv"}, {name = "pool", op = "pool", shape = "1x3x2x1", strategy = "pool", replicas = 1 : i64, parts = 1 : i64}], pim.inputs = [#pim.port<"input0", [1, 2, 5, 3], order [0, 2, 3, 1]>], pim.outputs = [#pim.port<"output0", [1, 3, 2, 1], order [0, 2, 3, 1]>]} {
    %weights = pim.constant #pim.values<"0x0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E"> : tensor<1x12x6xf32>
    spat.scheduled_compute_batch %lane = 0 to 1 cores [0] [%bank = %weights : tensor<1x12x6xf32>] (%host = %x : tensor<1x5x3x2xf32>) {
      %c1 = arith.constant 1 : index
      %c13 = arith.constant 13 : index
      %c0 = arith.constant 0 : index
      %pool = tensor.empty() : tensor<6xf32>
      %pool_1 = tensor.empty() : tensor<12xf32>
      %0, %1 = scf.for %2 = %c0 to %c13 step %c1 iter_args(%pool_2 = %pool, %pool_3 = %pool_1) -> (tensor<6xf32>, tensor<12xf32>) {
        %3, %4 = pim.lookup %2 in dense<[[0, 0], [0, 1], [1, 0], [2, 0], [0, 2], [1, 1], [2, 1], [0, 3], [1, 2], [2, 2], [0, 4], [1, 3], [2, 3]]> : tensor<13x2xi32>
        %5, %6 = scf.index_switch %3 {layers = ["conv", "conv", "conv"]} -> tensor<6xf32>, tensor<12xf32>
        case 0 {
          %7 = pim.lookup %4 in dense<[[0], [6], [0], [6], [0]]> : tensor<5x1xi32>
          %8 = tensor.collapse_shape %host [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x5x3x2xf32> into tensor<30xf32>
          %9 = affine.apply affine_map<(d0) -> ((d0 * 6))> (%4)
          %10 = tensor.extract_slice %8[%9] [6] [1] : tensor<30xf32> to tensor<6xf32>
          %pool_4 = tensor.insert_slice %10 into %pool_3[%7] [6] [1] : tensor<6xf32> into tensor<12xf32>
          scf.yield %pool_2, %pool_4 : tensor<6xf32>, tensor<12xf32>
        }
        case 1 {
          %11, %12 = pim.lookup %4 in dense<[[0, 6], [6, 0], [0, 6], [6, 0]]> : tensor<4x2xi32>
          %13 = tensor.extract_slice %pool_3[%11] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %14 = tensor.extract_slice %pool_3[%12] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %15 = tensor.empty() : tensor<12xf32>
          %16 = tensor.insert_slice %13 into %15[0] [6] [1] : tensor<6xf32> into tensor<12xf32>
          %17 = tensor.insert_slice %14 into %16[6] [6] [1] : tensor<6xf32> into tensor<12xf32>
          %18 = tensor.extract_slice %bank[0, 0, 0] [1, 12, 6] [1, 1, 1] : tensor<1x12x6xf32> to tensor<12x6xf32>
          %19 = spat.vmm %17, %18 relu : (tensor<12xf32>, tensor<12x6xf32>) -> tensor<6xf32>
          %pool_5 = tensor.insert_slice %19 into %pool_2[0] [6] [1] : tensor<6xf32> into tensor<6xf32>
          scf.yield %pool_5, %pool_3 : tensor<6xf32>, tensor<12xf32>
        }
        case 2 {
          spat.deferred_source %pool_2 as %4 : tensor<6xf32>
          scf.yield %pool_2, %pool_3 : tensor<6xf32>, tensor<12xf32>
        }
        default {
          scf.yield %pool_2, %pool_3 : tensor<6xf32>, tensor<12xf32>
        }
        scf.yield %5, %6 : tensor<6xf32>, tensor<12xf32>
      }
      spat.in_parallel {
      ^bb0:
      }
    }
    %20 = tensor.empty() : tensor<6xf32>
    %21 = spat.scheduled_compute_batch %lane_1 = 0 to 1 cores [1] shared_outs(%out = %20 : tensor<6xf32>) {
      %c1_1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %c0_1 = arith.constant 0 : index
      %pool_6 = tensor.empty() : tensor<3xf32>
      %pool_7 = tensor.empty() : tensor<12xf32>
      %22, %23 = scf.for %24 = %c0_1 to %c8 step %c1_1 iter_args(%pool_8 = %pool_6, %pool_9 = %pool_7) -> (tensor<3xf32>, tensor<12xf32>) {
        %25, %26 = pim.lookup %24 in dense<[[0, 0], [0, 1], [1, 0], [2, 0], [0, 2], [0, 3], [1, 1], [2, 1]]> : tensor<8x2xi32>
        %27, %28 = scf.index_switch %25 {layers = ["pool", "pool", "pool"]} -> tensor<3xf32>, tensor<12xf32>
        case 0 {
          %29 = pim.lookup %26 in dense<[[0], [6], [0], [6]]> : tensor<4x1xi32>
          %30 = spat.deferred_communication %26 {producer = "conv", table = dense<[[0, 0, 0, 1, 0, 0, 6], [1, 0, 1, 1, 0, 0, 6], [2, 0, 2, 1, 1, 0, 6], [3, 0, 3, 1, 1, 0, 6]]> : tensor<4x7xi32>} : tensor<6xf32>
          %pool_10 = tensor.insert_slice %30 into %pool_9[%29] [6] [1] : tensor<6xf32> into tensor<12xf32>
          scf.yield %pool_8, %pool_10 : tensor<3xf32>, tensor<12xf32>
        }
        case 1 {
          %31 = tensor.extract_slice %pool_9[0] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %32 = tensor.extract_slice %pool_9[6] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %33 = spat.vmax %31, %32 : tensor<6xf32>
          %34 = tensor.extract_slice %33[0] [3] [1] : tensor<6xf32> to tensor<3xf32>
          %35 = tensor.extract_slice %33[3] [3] [1] : tensor<6xf32> to tensor<3xf32>
          %36 = spat.vmax %34, %35 : tensor<3xf32>
          %pool_11 = tensor.insert_slice %36 into %pool_8[0] [3] [1] : tensor<3xf32> into tensor<3xf32>
          scf.yield %pool_11, %pool_9 : tensor<3xf32>, tensor<12xf32>
        }
        case 2 {
          %37 = affine.apply affine_map<(d0) -> ((d0 * 3))> (%26)
          spat.parallel_insert_slice %pool_8 into %out[%37] [3] [1] : tensor<3xf32> into tensor<6xf32>
          scf.yield %pool_8, %pool_9 : tensor<3xf32>, tensor<12xf32>
        }
        default {
          scf.yield %pool_8, %pool_9 : tensor<3xf32>, tensor<12xf32>
        }
        scf.yield %27, %28 : tensor<3xf32>, tensor<12xf32>
      }
      spat.in_parallel {
      ^bb0:
      }
    }
    %38 = tensor.expand_shape %21 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] output_shape [1, 2, 1, 3] : tensor<6xf32> into tensor<1x2x1x3xf32>
    func.return %38 : tensor<1x2x1x3xf32>
  }
}
