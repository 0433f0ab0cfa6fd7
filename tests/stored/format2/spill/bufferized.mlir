builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, local_memory = 40>} {
  func.func @main(%host: memref<2x16xf32, "host">, %result: memref<2x16xf32, "host">) attributes {pim.inputs = [#pim.port<"x", [2, 16]>], pim.outputs = [#pim.port<"y1", [2, 16]>], pim.layers = [{name = "Tanh_0", op = "elementwise", shape = "2x16", strategy = "spread", replicas = 1 : i64, parts = 1 : i64}, {name = "ReduceMax_1", op = "reduce", shape = "1x1", follows = "Tanh_0"}, {name = "Mul_2", op = "elementwise", shape = "2x16", follows = "Tanh_0"}]} {
    pim.core_batch %lane on [0] {
      %c2 = arith.constant 2 : index
      %c1 = arith.constant 1 : index
      %c109 = arith.constant 109 : index
      %c0 = arith.constant 0 : index
      %spilled = pim.spill_area {layer = "Tanh_0"} : memref<32xf32, "host">
      %pool = memref.alloc() {address = 26 : i64} : memref<1xf32, "local">
      %pool_1 = memref.alloc() {address = 27 : i64} : memref<1xf32, "local">
      %pool_2 = memref.alloc() {address = 28 : i64} : memref<1xf32, "local">
      %pool_3 = memref.alloc() {address = 29 : i64} : memref<1xf32, "local">
      %pool_4 = memref.alloc() {address = 30 : i64} : memref<1xf32, "local">
      %pool_5 = memref.alloc() {address = 16 : i64} : memref<2xf32, "local">
      %pool_6 = memref.alloc() {address = 18 : i64} : memref<2xf32, "local">
      %pool_7 = memref.alloc() {address = 0 : i64} : memref<16xf32, "local">
      %pool_8 = memref.alloc() {address = 20 : i64} : memref<2xf32, "local">
      %pool_9 = memref.alloc() {address = 22 : i64} : memref<2xf32, "local">
      %pool_10 = memref.alloc() {address = 24 : i64} : memref<2xf32, "local">
      scf.for %0 = %c0 to %c109 step %c1 {
        %1, %2 = pim.lookup %0 in dense<"0x000000000000000005000000000000000100000000000000000000000100000005000000010000000100000001000000000000000200000005000000020000000100000002000000000000000300000005000000030000000100000003000000000000000400000005000000040000000100000004000000000000000500000005000000050000000100000005000000000000000600000005000000060000000100000006000000000000000700000005000000070000000100000007000000000000000800000005000000080000000100000008000000060000000000000002000000000000000000000009000000050000000900000001000000090000000600000001000000020000000100000007000000000000000300000000000000000000000A000000050000000A000000010000000A00000006000000020000000200000002000000000000000B000000050000000B000000010000000B000000060000000300000002000000030000000700000001000000030000000100000008000000000000000400000000000000000000000C000000050000000C000000010000000C00000006000000040000000200000004000000000000000D000000050000000D000000010000000D0000000600000005000000020000000500000007000000020000000300000002000000000000000E000000050000000E000000010000000E00000006000000060000000200000006000000000000000F000000050000000F000000010000000F00000006000000070000000200000007000000070000000300000003000000030000000800000001000000040000000100000009000000000000000A000000000000000B000000000000000A000000010000000B000000010000000A000000020000000B000000020000000A000000030000000B000000030000000A000000040000000B000000040000000A000000050000000B000000050000000A000000060000000B000000060000000A000000070000000B000000070000000A000000080000000B000000080000000A000000090000000B000000090000000A0000000A0000000B0000000A0000000A0000000B0000000B0000000B0000000A0000000C0000000B0000000C0000000A0000000D0000000B0000000D0000000A0000000E0000000B0000000E0000000A0000000F0000000B0000000F000000"> : tensor<109x2xi32>
        scf.index_switch %1 {layers = ["Tanh_0", "ReduceMax_1", "ReduceMax_1", "ReduceMax_1", "ReduceMax_1", "Tanh_0", "ReduceMax_1", "ReduceMax_1", "ReduceMax_1", "ReduceMax_1", "Mul_2", "Mul_2"]}
        case 0 {
          %3 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%2)
          pim.memcp_hd %host into %pool_6 [%3, %c0, %c2] : memref<2x16xf32, "host">, memref<2xf32, "local">
          scf.yield
        }
        case 1 {
          %4 = pim.lookup %2 in dense<[[0], [2], [4], [6], [8], [10], [12], [14], [1], [3], [5], [7], [9], [11], [13], [15]]> : tensor<16x1xi32>
          pim.memcp %pool into %pool_7 [%c0, %4, %c1] : memref<1xf32, "local">, memref<16xf32, "local">
          scf.yield
        }
        case 2 {
          %5 = pim.lookup %2 in dense<[[0], [1], [0], [1], [0], [1], [0], [1]]> : tensor<8x1xi32>
          pim.memcp %pool_1 into %pool_8 [%c0, %5, %c1] : memref<1xf32, "local">, memref<2xf32, "local">
          scf.yield
        }
        case 3 {
          %6 = pim.lookup %2 in dense<[[0], [1], [0], [1]]> : tensor<4x1xi32>
          pim.memcp %pool_2 into %pool_9 [%c0, %6, %c1] : memref<1xf32, "local">, memref<2xf32, "local">
          scf.yield
        }
        case 4 {
          pim.memcp %pool_3 into %pool_10 [%c0, %2, %c1] : memref<1xf32, "local">, memref<2xf32, "local">
          scf.yield
        }
        case 5 {
          %buffer = memref.alloc() {address = 31 : i64} : memref<2xf32, "local">
          pim.vtanh %pool_6 into %buffer : memref<2xf32, "local">
          %7 = memref.subview %buffer[0] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1]>, "local">
          %8 = memref.subview %buffer[1] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1], offset: 1>, "local">
          pim.vvmax %7, %8 into %pool : memref<1xf32, strided<[1]>, "local">, memref<1xf32, strided<[1], offset: 1>, "local">, memref<1xf32, "local">
          %9 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%2)
          pim.memcp_dh %buffer into %spilled [%c0, %9, %c2] : memref<2xf32, "local">, memref<32xf32, "host">
          scf.yield
        }
        case 6 {
          %10 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%2)
          %11 = memref.subview %pool_7[%10] [1] [1] : memref<16xf32, "local"> to memref<1xf32, strided<[1], offset: ?>, "local">
          %12 = affine.apply affine_map<(d0) -> (((d0 * 2) + 1))> (%2)
          %13 = memref.subview %pool_7[%12] [1] [1] : memref<16xf32, "local"> to memref<1xf32, strided<[1], offset: ?>, "local">
          pim.vvmax %11, %13 into %pool_1 : memref<1xf32, strided<[1], offset: ?>, "local">, memref<1xf32, strided<[1], offset: ?>, "local">, memref<1xf32, "local">
          scf.yield
        }
        case 7 {
          %14 = memref.subview %pool_8[0] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1]>, "local">
          %15 = memref.subview %pool_8[1] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1], offset: 1>, "local">
          pim.vvmax %14, %15 into %pool_2 : memref<1xf32, strided<[1]>, "local">, memref<1xf32, strided<[1], offset: 1>, "local">, memref<1xf32, "local">
          scf.yield
        }
        case 8 {
          %16 = memref.subview %pool_9[0] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1]>, "local">
          %17 = memref.subview %pool_9[1] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1], offset: 1>, "local">
          pim.vvmax %16, %17 into %pool_3 : memref<1xf32, strided<[1]>, "local">, memref<1xf32, strided<[1], offset: 1>, "local">, memref<1xf32, "local">
          scf.yield
        }
        case 9 {
          %18 = memref.subview %pool_10[0] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1]>, "local">
          %19 = memref.subview %pool_10[1] [1] [1] : memref<2xf32, "local"> to memref<1xf32, strided<[1], offset: 1>, "local">
          pim.vvmax %18, %19 into %pool_4 : memref<1xf32, strided<[1]>, "local">, memref<1xf32, strided<[1], offset: 1>, "local">, memref<1xf32, "local">
          scf.yield
        }
        case 10 {
          %buffer_1 = memref.alloc() {address = 33 : i64} : memref<2xf32, "local">
          %buffer_2 = memref.alloc() {address = 31 : i64} : memref<2xf32, "local">
          pim.vmv %pool_4 into %buffer_2 [%c0, %c0, %c2] {stride = 0 : i64} : memref<1xf32, "local">, memref<2xf32, "local">
          %20 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%2)
          pim.memcp_hd %spilled into %buffer_1 [%20, %c0, %c2] : memref<32xf32, "host">, memref<2xf32, "local">
          pim.vvmul %buffer_1, %buffer_2 into %pool_5 : memref<2xf32, "local">
          scf.yield
        }
        case 11 {
          %21 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%2)
          pim.memcp_dh %pool_5 into %result [%c0, %21, %c2] : memref<2xf32, "local">, memref<2x16xf32, "host">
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
