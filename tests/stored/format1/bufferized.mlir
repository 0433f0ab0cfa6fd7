builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2>} {
  func.func @main(%x: memref<1x5x3x2xf32, "host">, %result: memref<1x2x1x3xf32, "host">) attributes {pim.layers = [{name = "conv", op = "conv2d", shape = "1x3x4x2", strategy = "streamed-wide", replicas = 1 : i64, parts = 1 : i64}, {name = "relu", op = "relu", follows = "conv"}, {name = "pool", op = "pool", shape = "1x3x2x1", strategy = "pool", replicas = 1 : i64, parts = 1 : i64}], pim.inputs = [#pim.port<"input0", [1, 2, 5, 3], order [0, 2, 3, 1]>], pim.outputs = [#pim.port<"output0", [1, 3, 2, 1], order [0, 2, 3, 1]>]} {
    %weights = pim.constant #pim.values<"0x0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E0000000000000000000000000000803E0000803E0000803E"> : memref<1x12x6xf32, "crossbar">
    pim.core_batch %lane on [0] {
      %c6 = arith.constant 6 : index
      %c1 = arith.constant 1 : index
      %c13 = arith.constant 13 : index
      %c0 = arith.constant 0 : index
      %pool = memref.alloc() {address = 12 : i64} : memref<6xf32, "local">
      %pool_1 = memref.alloc() {address = 0 : i64} : memref<12xf32, "local">
      scf.for %0 = %c0 to %c13 step %c1 {
        %1, %2 = pim.lookup %0 in dense<[[0, 0], [0, 1], [1, 0], [2, 0], [0, 2], [1, 1], [2, 1], [0, 3], [1, 2], [2, 2], [0, 4], [1, 3], [2, 3]]> : tensor<13x2xi32>
        scf.index_switch %1 {layers = ["conv", "conv", "conv"]}
        case 0 {
          %3 = pim.lookup %2 in dense<[[0], [6], [0], [6], [0]]> : tensor<5x1xi32>
          %4 = affine.apply affine_map<(d0) -> ((d0 * 6))> (%2)
          pim.memcp_hd %x into %pool_1 [%4, %3, %c6] : memref<1x5x3x2xf32, "host">, memref<12xf32, "local">
          scf.yield
        }
        case 1 {
          %5, %6 = pim.lookup %2 in dense<[[0, 6], [6, 0], [0, 6], [6, 0]]> : tensor<4x2xi32>
          %buffer = memref.alloc() {address = 18 : i64} : memref<12xf32, "local">
          pim.memcp %pool_1 into %buffer [%5, %c0, %c6] : memref<12xf32, "local">
          pim.memcp %pool_1 into %buffer [%6, %c6, %c6] : memref<12xf32, "local">
          %7 = memref.reinterpret_cast %weights to offset: [0], sizes: [12, 6], strides: [6, 1] : memref<1x12x6xf32, "crossbar"> to memref<12x6xf32, strided<[6, 1]>, "crossbar">
          pim.vmm %buffer, %7 into %pool {relu} : memref<12xf32, "local">, memref<12x6xf32, strided<[6, 1]>, "crossbar">, memref<6xf32, "local">
          scf.yield
        }
        case 2 {
          pim.send %pool to %c1 : memref<6xf32, "local">
          scf.yield
        }
        default {
          scf.yield
        }
      }
      pim.halt
    }
    pim.core_batch %lane_1 on [1] {
      %c3 = arith.constant 3 : index
      %c1_1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %c0_1 = arith.constant 0 : index
      %pool_2 = memref.alloc() {address = 12 : i64} : memref<3xf32, "local">
      %pool_3 = memref.alloc() {address = 0 : i64} : memref<12xf32, "local">
      scf.for %8 = %c0_1 to %c8 step %c1_1 {
        %9, %10 = pim.lookup %8 in dense<[[0, 0], [0, 1], [1, 0], [2, 0], [0, 2], [0, 3], [1, 1], [2, 1]]> : tensor<8x2xi32>
        scf.index_switch %9 {layers = ["pool", "pool", "pool"]}
        case 0 {
          %11 = pim.lookup %10 in dense<[[0], [6], [0], [6]]> : tensor<4x1xi32>
          %12 = memref.subview %pool_3[%11] [6] [1] : memref<12xf32, "local"> to memref<6xf32, strided<[1], offset: ?>, "local">
          pim.receive into %12 [%c0_1] : memref<6xf32, strided<[1], offset: ?>, "local">
          scf.yield
        }
        case 1 {
          %buffer_1 = memref.alloc() {address = 15 : i64} : memref<6xf32, "local">
          %13 = memref.subview %pool_3[0] [6] [1] : memref<12xf32, "local"> to memref<6xf32, strided<[1]>, "local">
          %14 = memref.subview %pool_3[6] [6] [1] : memref<12xf32, "local"> to memref<6xf32, strided<[1], offset: 6>, "local">
          pim.vvmax %13, %14 into %buffer_1 : memref<6xf32, strided<[1]>, "local">, memref<6xf32, strided<[1], offset: 6>, "local">, memref<6xf32, "local">
          %15 = memref.subview %buffer_1[0] [3] [1] : memref<6xf32, "local"> to memref<3xf32, strided<[1]>, "local">
          %16 = memref.subview %buffer_1[3] [3] [1] : memref<6xf32, "local"> to memref<3xf32, strided<[1], offset: 3>, "local">
          pim.vvmax %15, %16 into %pool_2 : memref<3xf32, strided<[1]>, "local">, memref<3xf32, strided<[1], offset: 3>, "local">, memref<3xf32, "local">
          scf.yield
        }
        case 2 {
          %17 = affine.apply affine_map<(d0) -> ((d0 * 3))> (%10)
          pim.memcp_dh %pool_2 into %result [%c0_1, %17, %c3] : memref<3xf32, "local">, memref<1x2x1x3xf32, "host">
          scf.yield
        }
        default {
          scf.yield
        }
      }
      pim.halt
    }
    func.return
  }
}
