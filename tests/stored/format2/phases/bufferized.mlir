builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, crossbar_count = 1, crossbar_size = [4, 4]>, pim.options = {rewrite_crossbars = true}} {
  func.func @main(%host: memref<2x4xf32, "host">, %result: memref<2x4xf32, "host">) attributes {pim.inputs = [#pim.port<"x", [2, 4]>], pim.outputs = [#pim.port<"y1", [2, 4]>], pim.layers = [{macs = 32 : i64, name = "MatMul_0", op = "gemm", parts = 1 : i64, replicas = 1 : i64, shape = "2x4", strategy = "streamed-patch", resident_crossbars = 0 : i64, first_phase = 1 : i64, last_phase = 1 : i64, written_crossbars = 1 : i64, written_weights = 16 : i64}, {follows = "MatMul_0", name = "Relu_1", op = "relu", shape = "2x4"}, {macs = 32 : i64, name = "MatMul_2", op = "gemm", parts = 1 : i64, replicas = 1 : i64, shape = "2x4", strategy = "streamed-patch", resident_crossbars = 0 : i64, first_phase = 2 : i64, last_phase = 2 : i64, written_crossbars = 1 : i64, written_weights = 16 : i64}], pim.products = [{macs = 26 : i64, outputs = 8 : i64, terms = 4 : i64, reuse = 4 : i64, input_bits = 8 : i64, sum_bits = 8 : i64}, {macs = 26 : i64, outputs = 8 : i64, terms = 4 : i64, reuse = 4 : i64, input_bits = 8 : i64, sum_bits = 8 : i64}]} {
    %constant = pim.constant #pim.values<[-0.5, 0.5, 0.25, 0.0, -0.25, -0.5, 0.5, 0.25, 0.0, -0.25, -0.5, 0.5, 0.25, 0.0, -0.25, -0.5]> : memref<1x4x4xf32, "host">
    %constant_1 = pim.constant #pim.values<[-0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5, -0.25, 0.0, 0.25, 0.5, -0.5]> : memref<1x4x4xf32, "host">
    pim.core_batch %lane on [0] {
      %c16 = arith.constant 16 : index
      %c4 = arith.constant 4 : index
      %c3 = arith.constant 3 : index
      %c2 = arith.constant 2 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %c0 = arith.constant 0 : index
      %pool = memref.alloc() {address = 0 : i64} : memref<8xf32, "local">
      %pool_1 = memref.alloc() {address = 8 : i64} : memref<8xf32, "local">
      %pool_2 = memref.alloc() {address = 16 : i64} : memref<8xf32, "local">
      scf.for %0 = %c0 to %c8 step %c1 {
        %1 = pim.lookup %0 in dense<[[4], [0], [1], [6], [5], [2], [7], [3]]> : tensor<8x1xi32>
        scf.index_switch %1 {layers = ["MatMul_0", "MatMul_0", "MatMul_2", "MatMul_2", "MatMul_0", "MatMul_2", "MatMul_0", "MatMul_2"]}
        case 0 {
          pim.memcp_hd %host into %pool_2 [%c0, %c0, %c8] : memref<2x4xf32, "host">, memref<8xf32, "local">
          scf.yield
        }
        case 1 {
          scf.for %2 = %c0 to %c2 step %c1 {
            %3 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%2)
            %4 = memref.subview %pool_2[%3] [4] [1] : memref<8xf32, "local"> to memref<4xf32, strided<[1], offset: ?>, "local">
            %5 = memref.subview %pool[%3] [4] [1] : memref<8xf32, "local"> to memref<4xf32, strided<[1], offset: ?>, "local">
            pim.xmul %4 into %5 [%c0] {relu} : memref<4xf32, strided<[1], offset: ?>, "local">
          }
          scf.yield
        }
        case 2 {
          scf.for %6 = %c0 to %c2 step %c1 {
            %7 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%6)
            %8 = memref.subview %pool[%7] [4] [1] : memref<8xf32, "local"> to memref<4xf32, strided<[1], offset: ?>, "local">
            %9 = memref.subview %pool_1[%7] [4] [1] : memref<8xf32, "local"> to memref<4xf32, strided<[1], offset: ?>, "local">
            pim.xmul %8 into %9 [%c3] : memref<4xf32, strided<[1], offset: ?>, "local">
          }
          scf.yield
        }
        case 3 {
          pim.memcp_dh %pool_1 into %result [%c0, %c0, %c8] : memref<8xf32, "local">, memref<2x4xf32, "host">
          scf.yield
        }
        case 4 {
          pim.xdef %c0, %c4, %c4
          %buffer = memref.alloc() {address = 24 : i64} : memref<16xf32, "local">
          pim.memcp_hd %constant_1 into %buffer [%c0, %c0, %c16] : memref<1x4x4xf32, "host">, memref<16xf32, "local">
          pim.xwr %buffer, %c0, %c0, %c4 : memref<16xf32, "local">
          scf.yield
        }
        case 5 {
          pim.xdef %c3, %c4, %c4
          %buffer_1 = memref.alloc() {address = 24 : i64} : memref<16xf32, "local">
          pim.memcp_hd %constant into %buffer_1 [%c0, %c0, %c16] : memref<1x4x4xf32, "host">, memref<16xf32, "local">
          pim.xwr %buffer_1, %c3, %c0, %c4 : memref<16xf32, "local">
          scf.yield
        }
        case 6 {
          pim.xdef %c0, %c0, %c0
          scf.yield
        }
        case 7 {
          pim.xdef %c3, %c0, %c0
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
