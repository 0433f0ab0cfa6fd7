builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1>} {
  func.func @main(%host: memref<2xf32, "host">, %host_1: memref<2xf32, "host">, %result: memref<2x4xf32, "host">, %result_1: memref<2xf32, "host">) attributes {pim.inputs = [#pim.port<"ids", [2], dtype int64, range [-4, 3]>, #pim.port<"n", [2], dtype int64, limit 5592405>], pim.outputs = [#pim.port<"y1", [2, 4]>, #pim.port<"y2", [2], dtype int64>], pim.layers = [{name = "Gather_0", op = "embedding", shape = "2x4", strategy = "spread", replicas = 1 : i64, parts = 1 : i64}, {name = "Sin_1", op = "elementwise", shape = "2x4", follows = "Gather_0"}, {name = "Sign_2", op = "elementwise", shape = "2x4", follows = "Gather_0"}, {name = "Mul_3", op = "elementwise", shape = "2", strategy = "spread", replicas = 1 : i64, parts = 1 : i64}, {name = "Add_4", op = "add", shape = "2", follows = "Mul_3"}]} {
    %folded = pim.constant #pim.values<[4.0]> : memref<2xf32, "host">
    %folded_1 = pim.constant #pim.values<[5.3687066e+08]> : memref<2xf32, "host">
    %folded_2 = pim.constant #pim.values<[3.0]> : memref<2xf32, "host">
    %folded_3 = pim.constant #pim.values<[1.0]> : memref<2xf32, "host">
    %constant = pim.constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> : memref<1x4x4xf32, "host">
    pim.core_batch %lane on [0] {
      %c8 = arith.constant 8 : index
      %c2 = arith.constant 2 : index
      %c1 = arith.constant 1 : index
      %c6 = arith.constant 6 : index
      %c0 = arith.constant 0 : index
      %0 = pim.spill_area : memref<2xf32, "host">
      %pool = memref.alloc() {address = 0 : i64} : memref<8xf32, "local">
      %pool_1 = memref.alloc() {address = 8 : i64} : memref<2xf32, "local">
      %pool_2 = memref.alloc() {address = 10 : i64} : memref<2xf32, "local">
      %pool_3 = memref.alloc() {address = 12 : i64} : memref<2xf32, "local">
      scf.for %1 = %c0 to %c6 step %c1 {
        %2 = pim.lookup %1 in dense<[[0], [2], [4], [1], [3], [5]]> : tensor<6x1xi32>
        scf.index_switch %2 {layers = ["Gather_0", "Mul_3", "Gather_0", "Mul_3", "Gather_0", "Mul_3"]}
        case 0 {
          pim.memcp_hd %host into %pool_2 [%c0, %c0, %c2] : memref<2xf32, "host">, memref<2xf32, "local">
          scf.yield
        }
        case 1 {
          pim.memcp_hd %host_1 into %pool_3 [%c0, %c0, %c2] : memref<2xf32, "host">, memref<2xf32, "local">
          scf.yield
        }
        case 2 {
          %c2_1 = arith.constant 2 : index
          %c0_1 = arith.constant 0 : index
          %c2_2 = arith.constant 2 : index
          %c0_2 = arith.constant 0 : index
          %buffer = memref.alloc() {address = 14 : i64} : memref<2xf32, "local">
          pim.memcp_hd %folded_1 into %buffer [%c0_2, %c0_2, %c2_2] : memref<2xf32, "host">, memref<2xf32, "local">
          %buffer_1 = memref.alloc() {address = 18 : i64} : memref<2xf32, "local">
          pim.memcp_hd %folded into %buffer_1 [%c0_1, %c0_1, %c2_1] : memref<2xf32, "host">, memref<2xf32, "local">
          %buffer_2 = memref.alloc() {address = 16 : i64} : memref<2xf32, "local">
          pim.vrsl %pool_2 into %buffer_2 {bound = -5 : i32} : memref<2xf32, "local">
          pim.vrsu %buffer_2 into %buffer_2 {bound = 4 : i32} : memref<2xf32, "local">
          %buffer_3 = memref.alloc() {address = 20 : i64} : memref<2xf32, "local">
          pim.vrsl %buffer_2 into %buffer_3 {bound = -4 : i32} : memref<2xf32, "local">
          pim.vrsu %buffer_3 into %buffer_3 {bound = 3 : i32} : memref<2xf32, "local">
          %buffer_4 = memref.alloc() {address = 22 : i64} : memref<2xf32, "local">
          pim.vrsl %buffer_3 into %buffer_4 {bound = -1 : i32} : memref<2xf32, "local">
          pim.vrsu %buffer_4 into %buffer_4 {bound = 0 : i32} : memref<2xf32, "local">
          pim.vvmul %buffer_4, %buffer_1 into %buffer_4 : memref<2xf32, "local">
          pim.vvsub %buffer_3, %buffer_4 into %buffer_4 : memref<2xf32, "local">
          pim.vvsub %buffer_2, %buffer_3 into %buffer_2 : memref<2xf32, "local">
          pim.vvmul %buffer_2, %buffer into %buffer_2 : memref<2xf32, "local">
          pim.vvadd %buffer_4, %buffer_2 into %buffer_4 : memref<2xf32, "local">
          pim.memcp_dh %buffer_4 into %0 [%c0, %c0, %c2] : memref<2xf32, "local">, memref<2xf32, "host">
          %buffer_5 = memref.alloc() {address = 14 : i64} : memref<8xf32, "local">
          scf.for %3 = %c0 to %c2 step %c1 {
            %4 = memref.reinterpret_cast %constant to offset: [0], sizes: [16], strides: [1] : memref<1x4x4xf32, "host"> to memref<16xf32, strided<[1]>, "host">
            %5 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%3)
            %6 = memref.subview %buffer_5[%5] [4] [1] : memref<8xf32, "local"> to memref<4xf32, strided<[1], offset: ?>, "local">
            pim.load_row %0, %4 into %6 [%3] : memref<2xf32, "host">, memref<16xf32, strided<[1]>, "host">, memref<4xf32, strided<[1], offset: ?>, "local">
          }
          pim.vsin %buffer_5 into %buffer_5 : memref<8xf32, "local">
          pim.vsign %buffer_5 into %pool : memref<8xf32, "local">
          scf.yield
        }
        case 3 {
          %c2_3 = arith.constant 2 : index
          %c0_3 = arith.constant 0 : index
          %c2_4 = arith.constant 2 : index
          %c0_4 = arith.constant 0 : index
          %buffer_6 = memref.alloc() {address = 14 : i64} : memref<2xf32, "local">
          pim.memcp_hd %folded_3 into %buffer_6 [%c0_4, %c0_4, %c2_4] : memref<2xf32, "host">, memref<2xf32, "local">
          %buffer_7 = memref.alloc() {address = 16 : i64} : memref<2xf32, "local">
          pim.memcp_hd %folded_2 into %buffer_7 [%c0_3, %c0_3, %c2_3] : memref<2xf32, "host">, memref<2xf32, "local">
          pim.vvmul %pool_3, %buffer_7 into %buffer_7 : memref<2xf32, "local">
          pim.vvadd %buffer_7, %buffer_6 into %pool_1 : memref<2xf32, "local">
          scf.yield
        }
        case 4 {
          pim.memcp_dh %pool into %result [%c0, %c0, %c8] : memref<8xf32, "local">, memref<2x4xf32, "host">
          scf.yield
        }
        case 5 {
          pim.memcp_dh %pool_1 into %result_1 [%c0, %c0, %c2] : memref<2xf32, "local">, memref<2xf32, "host">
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
