builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2>} {
  func.func @main(%x: tensor<1x5x3x2xf32>, %result: memref<1x2x1x3xf32, "host">) attributes {pim.layers = [{name = "conv", op = "conv2d", shape = "1x3x4x2", strategy = "streamed-wide", replicas = 1 : i64, parts = 1 : i64}, {name = "relu", op = "relu", follows = "conv"}, {name = "pool", op = "pool", shape = "1x3x2x1", strategy = "pool", replicas = 1 : i64, parts = 1 : i64}], pim.inputs = [#pim.port<"input0", [1, 2, 5, 3], order [0, 2, 3, 1]>], pim.outputs = [#pim.port<"output0", [1, 3, 2, 1], order [0, 2, 3, 1]>]} {
    %weights = pim.constant #pim.values<"0x0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E"> : tensor<1x12x6xf32>
    pim.core_batch %lane on [0] {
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
          %8 = tensor.collapse_shape %x [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x5x3x2xf32> into tensor<30xf32>
          %9 = affine.apply affine_map<(d0) -> ((d0 * 6))> (%4)
          %10 = tensor.extract_slice %8[%9] [6] [1] : tensor<30xf32> to tensor<6xf32>
          %11 = tensor.empty() : tensor<6xf32>
          %12 = pim.memcp_hd %10 into %11 : tensor<6xf32>
          %pool_4 = tensor.insert_slice %12 into %pool_3[%7] [6] [1] : tensor<6xf32> into tensor<12xf32>
          scf.yield %pool_2, %pool_4 : tensor<6xf32>, tensor<12xf32>
        }
        case 1 {
          %13, %14 = pim.lookup %4 in dense<[[0, 6], [6, 0], [0, 6], [6, 0]]> : tensor<4x2xi32>
          %15 = tensor.extract_slice %pool_3[%13] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %16 = tensor.extract_slice %pool_3[%14] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %17 = tensor.empty() : tensor<12xf32>
          %18 = tensor.insert_slice %15 into %17[0] [6] [1] : tensor<6xf32> into tensor<12xf32>
          %19 = tensor.insert_slice %16 into %18[6] [6] [1] : tensor<6xf32> into tensor<12xf32>
          %20 = tensor.extract_slice %weights[0, 0, 0] [1, 12, 6] [1, 1, 1] : tensor<1x12x6xf32> to tensor<12x6xf32>
          %21 = tensor.empty() : tensor<6xf32>
          %22 = pim.vmm %19, %20 into %21 {relu} : tensor<12xf32>, tensor<12x6xf32>, tensor<6xf32>
          %pool_5 = tensor.insert_slice %22 into %pool_2[0] [6] [1] : tensor<6xf32> into tensor<6xf32>
          scf.yield %pool_5, %pool_3 : tensor<6xf32>, tensor<12xf32>
        }
        case 2 {
          %c1_1 = arith.constant 1 : index
          pim.send %pool_2 to %c1_1 : tensor<6xf32>
          scf.yield %pool_2, %pool_3 : tensor<6xf32>, tensor<12xf32>
        }
        default {
          scf.yield %pool_2, %pool_3 : tensor<6xf32>, tensor<12xf32>
        }
        scf.yield %5, %6 : tensor<6xf32>, tensor<12xf32>
      }
      pim.halt
    }
    pim.core_batch %lane_1 on [1] {
      %c1_2 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %c0_1 = arith.constant 0 : index
      %pool_6 = tensor.empty() : tensor<3xf32>
      %pool_7 = tensor.empty() : tensor<12xf32>
      %23, %24 = scf.for %25 = %c0_1 to %c8 step %c1_2 iter_args(%pool_8 = %pool_6, %pool_9 = %pool_7) -> (tensor<3xf32>, tensor<12xf32>) {
        %26, %27 = pim.lookup %25 in dense<[[0, 0], [0, 1], [1, 0], [2, 0], [0, 2], [0, 3], [1, 1], [2, 1]]> : tensor<8x2xi32>
        %28, %29 = scf.index_switch %26 {layers = ["pool", "pool", "pool"]} -> tensor<3xf32>, tensor<12xf32>
        case 0 {
          %c0_2 = arith.constant 0 : index
          %30 = pim.lookup %27 in dense<[[0], [6], [0], [6]]> : tensor<4x1xi32>
          %31 = tensor.empty() : tensor<6xf32>
          %32 = pim.receive into %31 [%c0_2] : tensor<6xf32>
          %pool_10 = tensor.insert_slice %32 into %pool_9[%30] [6] [1] : tensor<6xf32> into tensor<12xf32>
          scf.yield %pool_8, %pool_10 : tensor<3xf32>, tensor<12xf32>
        }
        case 1 {
          %33 = tensor.extract_slice %pool_9[0] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %34 = tensor.extract_slice %pool_9[6] [6] [1] : tensor<12xf32> to tensor<6xf32>
          %35 = tensor.empty() : tensor<6xf32>
          %36 = pim.vvmax %33, %34 into %35 : tensor<6xf32>
          %37 = tensor.extract_slice %36[0] [3] [1] : tensor<6xf32> to tensor<3xf32>
          %38 = tensor.extract_slice %36[3] [3] [1] : tensor<6xf32> to tensor<3xf32>
          %39 = tensor.empty() : tensor<3xf32>
          %40 = pim.vvmax %37, %38 into %39 : tensor<3xf32>
          %pool_11 = tensor.insert_slice %40 into %pool_8[0] [3] [1] : tensor<3xf32> into tensor<3xf32>
          scf.yield %pool_11, %pool_9 : tensor<3xf32>, tensor<12xf32>
        }
        case 2 {
          %c3 = arith.constant 3 : index
          %c0_3 = arith.constant 0 : index
          %41 = affine.apply affine_map<(d0) -> ((d0 * 3))> (%27)
          pim.memcp_dh %pool_8 into %result [%c0_3, %41, %c3] : tensor<3xf32>, memref<1x2x1x3xf32, "host">
          scf.yield %pool_8, %pool_9 : tensor<3xf32>, tensor<12xf32>
        }
        default {
          scf.yield %pool_8, %pool_9 : tensor<3xf32>, tensor<12xf32>
        }
        scf.yield %28, %29 : tensor<3xf32>, tensor<12xf32>
      }
      pim.halt
    }
    func.return
  }
}
