builtin.module attributes {pim.target = #pim.target<name = "analog", rules = "physical", instruction_memory = 65536, vector_width = 32, vector_latency_cycle = 1, rob_size = 8, crossbar_count = 32, matrix_config.period = 2.2965, pipeline_mode = false, dac_resolution = 8, dac_latency_cycle = 0, crossbar_size = [8, 8], cell_precision = 8, xbar_latency = 2.2965, xbar_write_latency = 20, xbar_write_energy = 0.5, sample_hold_latency_cycle = 0, adc_resolution = 8, adc_count = 8, shift_adder_latency_cycle = 0, output_buffer_latency_cycle = 0, local_memory = 262144, local_memory_config.data_width = 64, local_memory_config.write_latency_cycle = 1, local_memory_config.read_latency_cycle = 1, global_memory_config.data_width = 32, global_memory_config.static_power = 0, global_memory_config.write_latency_cycle = 1, global_memory_config.read_latency_cycle = 1, flit_latency.base = 1, flit_latency.per_hop = 3, flit_latency.global_memory = 50, analog.encoding = "offset", analog.adc_range = "ideal", analog.on_off_ratio = 100, analog.programming_error = 0.002, analog.read_noise = 0.001, parts.cell.area_um2 = 4.314, parts.cell.energy_pj = 0.02443, parts.input_buffer.area_um2 = 2.051, parts.input_buffer.static_mw = 0.0001211, parts.input_buffer.energy_pj = 0.109, parts.dac.area_um2 = 290.6, parts.dac.energy_pj = 0.215, parts.dac.at_bits = 8, parts.adc.area_um2 = 900, parts.adc.static_mw = 0.1, parts.adc.energy_pj = 2, parts.shift_adder.area_um2 = 30, parts.shift_adder.static_mw = 0.0025, parts.shift_adder.energy_pj = 0.01758, parts.output_buffer.area_um2 = 6.016, parts.output_buffer.static_mw = 0.0001797, parts.output_buffer.energy_pj = 0.3127, parts.vector.area_um2 = 1500, parts.vector.static_mw = 0.02, parts.vector.energy_pj = 0.3, parts.local_memory.area_um2 = 1.3153, parts.local_memory.static_mw = 0.00003415, parts.local_memory.energy_pj = 0.6294, parts.bus.area_um2 = 2812.5, parts.bus.static_mw = 0.021875, parts.bus.energy_pj = 0.1969, parts.control.area_um2 = 10000, parts.control.static_mw = 0.2, parts.control.energy_pj = 2, parts.router.area_um2 = 9437.5, parts.router.static_mw = 0.2625, parts.router.energy_pj = 0.4725>, pim.options = {values = "integer"}} {
  func.func @main(%host: memref<2xi3, "host">, %result: memref<2x4xi16, "host">) attributes {pim.inputs = [#pim.port<"ids", [2], dtype int64, range [-4, 3], scale 1 zero_point 0>], pim.outputs = [#pim.port<"y1", [2, 4], scale 2.282239529350891e-05 zero_point 602>], pim.quantization = [{name = "ids", bits = 3 : i64, scale = 1.000000e+00 : f32, zero_point = 0 : i64, clipped = 0.000000e+00 : f32, own_db = 1.500000e+02 : f32, total_db = 1.500000e+02 : f32}, {name = "Gather_0", bits = 3 : i64, scale = 2.500000e-01 : f32, zero_point = 0 : i64, clipped = 0.000000e+00 : f32, own_db = 1.500000e+02 : f32, total_db = 1.500000e+02 : f32}, {name = "MatMul_1", least_weight_scale = 2.500000e-01 : f32, greatest_weight_scale = 2.500000e-01 : f32, weight_db = 1.500000e+02 : f32, input_bits = 3 : i64, weight_bits = 3 : i64, sum_bits = 5 : i64}, {name = "Tanh_2", bits = 16 : i64, scale = 2.28223944e-05 : f32, zero_point = 602 : i64, clipped = 0.000000e+00 : f32, own_db = 9.259000e+01 : f32, total_db = 9.259000e+01 : f32}], pim.layers = [{name = "Gather_0", op = "requantize", shape = "2x4", strategy = "spread", replicas = 1 : i64, parts = 1 : i64}, {name = "MatMul_1", op = "gemm", shape = "2x4", strategy = "streamed-patch", replicas = 1 : i64, parts = 1 : i64, macs = 32 : i64}, {name = "Tanh_2", op = "table", shape = "2x4", follows = "MatMul_1"}], pim.products = [{macs = 26 : i64, outputs = 8 : i64, terms = 4 : i64, reuse = 4 : i64, input_bits = 3 : i64, sum_bits = 5 : i64}]} {
    %folded = pim.constant #pim.integers<[4]> : memref<2xi32, "host">
    %folded_1 = pim.constant #pim.integers<[536870652]> : memref<2xi32, "host">
    %weights = pim.constant #pim.integers<[-2, -1, 0, 1, 2, -2, -1, 0, 1, 2, -2, -1, 0, 1, 2, -2]> : memref<1x4x4xi3, "crossbar">
    %constant = pim.constant #pim.integers<[-2, -1, 0, 1, 2, -2, -1, 0, 1, 2, -2, -1, 0, 1, 2, -2]> : memref<1x4x4xi3, "host">
    %constant_1 = pim.constant #pim.integers<[-32768, -31563, -30241, -28798, -27228, -25529, -23699, -21737, -19646, -17432, -15100, -12662, -10130, -7519, -4847, -2133, 602, 3337, 6051, 8723, 11334, 13866, 16304, 18636, 20850, 22941, 24903, 26733, 28432, 30002, 31445, 32767]> : memref<32xi16, "host">
    pim.core_batch %lane on [0] {
      %c8 = arith.constant 8 : index
      %c32 = arith.constant 32 : index
      %c2 = arith.constant 2 : index
      %c1 = arith.constant 1 : index
      %c6 = arith.constant 6 : index
      %c0 = arith.constant 0 : index
      %0 = pim.spill_area : memref<2xi32, "host">
      %pool = memref.alloc() {address = 88 : i64} : memref<2xi4, "local">
      %pool_1 = memref.alloc() {address = 80 : i64} : memref<8xi3, "local">
      %pool_2 = memref.alloc() {address = 64 : i64} : memref<8xi16, "local">
      %pool_3 = memref.alloc() {address = 90 : i64} : memref<2xi3, "local">
      %pool_4 = memref.alloc() {address = 0 : i64} : memref<32xi16, "local">
      scf.for %1 = %c0 to %c6 step %c1 {
        %2 = pim.lookup %1 in dense<[[0], [2], [3], [1], [4], [5]]> : tensor<6x1xi32>
        scf.index_switch %2 {layers = ["Gather_0", "MatMul_1", "Gather_0", "Gather_0", "MatMul_1", "MatMul_1"]}
        case 0 {
          pim.memcp_hd %host into %pool_3 [%c0, %c0, %c2] : memref<2xi3, "host">, memref<2xi3, "local">
          scf.yield
        }
        case 1 {
          pim.memcp_hd %constant_1 into %pool_4 [%c0, %c0, %c32] : memref<32xi16, "host">, memref<32xi16, "local">
          scf.yield
        }
        case 2 {
          pim.vrsu %pool_3 into %pool {bound = 3 : i32} : memref<2xi3, "local">, memref<2xi4, "local">
          scf.yield
        }
        case 3 {
          %c2_1 = arith.constant 2 : index
          %c0_1 = arith.constant 0 : index
          %c2_2 = arith.constant 2 : index
          %c0_2 = arith.constant 0 : index
          %buffer = memref.alloc() {address = 92 : i64} : memref<2xi32, "local">
          pim.memcp_hd %folded_1 into %buffer [%c0_2, %c0_2, %c2_2] : memref<2xi32, "host">, memref<2xi32, "local">
          %buffer_1 = memref.alloc() {address = 108 : i64} : memref<2xi32, "local">
          pim.memcp_hd %folded into %buffer_1 [%c0_1, %c0_1, %c2_1] : memref<2xi32, "host">, memref<2xi32, "local">
          %buffer_2 = memref.alloc() {address = 100 : i64} : memref<2xi32, "local">
          pim.vrsl %pool into %buffer_2 {bound = -5 : i32} : memref<2xi4, "local">, memref<2xi32, "local">
          pim.vrsu %buffer_2 into %buffer_2 {bound = 4 : i32} : memref<2xi32, "local">
          %buffer_3 = memref.alloc() {address = 116 : i64} : memref<2xi32, "local">
          pim.vrsl %buffer_2 into %buffer_3 {bound = -4 : i32} : memref<2xi32, "local">
          pim.vrsu %buffer_3 into %buffer_3 {bound = 3 : i32} : memref<2xi32, "local">
          %buffer_4 = memref.alloc() {address = 124 : i64} : memref<2xi32, "local">
          pim.vrsl %buffer_3 into %buffer_4 {bound = -1 : i32} : memref<2xi32, "local">
          pim.vrsu %buffer_4 into %buffer_4 {bound = 0 : i32} : memref<2xi32, "local">
          pim.vvmul %buffer_4, %buffer_1 into %buffer_4 : memref<2xi32, "local">
          pim.vvsub %buffer_3, %buffer_4 into %buffer_4 : memref<2xi32, "local">
          pim.vvsub %buffer_2, %buffer_3 into %buffer_2 : memref<2xi32, "local">
          pim.vvmul %buffer_2, %buffer into %buffer_2 : memref<2xi32, "local">
          pim.vvadd %buffer_4, %buffer_2 into %buffer_4 : memref<2xi32, "local">
          pim.memcp_dh %buffer_4 into %0 [%c0, %c0, %c2] : memref<2xi32, "local">, memref<2xi32, "host">
          scf.for %3 = %c0 to %c2 step %c1 {
            %4 = memref.reinterpret_cast %constant to offset: [0], sizes: [16], strides: [1] : memref<1x4x4xi3, "host"> to memref<16xi3, strided<[1]>, "host">
            %5 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%3)
            %6 = memref.subview %pool_1[%5] [4] [1] : memref<8xi3, "local"> to memref<4xi3, strided<[1], offset: ?>, "local">
            pim.load_row %0, %4 into %6 [%3] : memref<2xi32, "host">, memref<16xi3, strided<[1]>, "host">, memref<4xi3, strided<[1], offset: ?>, "local">
          }
          scf.yield
        }
        case 4 {
          %buffer_5 = memref.alloc() {address = 132 : i64} : memref<8xi5, "local">
          scf.for %7 = %c0 to %c2 step %c1 {
            %8 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%7)
            %9 = memref.subview %pool_1[%8] [4] [1] : memref<8xi3, "local"> to memref<4xi3, strided<[1], offset: ?>, "local">
            %10 = memref.reinterpret_cast %weights to offset: [0], sizes: [4, 4], strides: [4, 1] : memref<1x4x4xi3, "crossbar"> to memref<4x4xi3, strided<[4, 1]>, "crossbar">
            %11 = memref.subview %buffer_5[%8] [4] [1] : memref<8xi5, "local"> to memref<4xi5, strided<[1], offset: ?>, "local">
            pim.vmm %9, %10 into %11 : memref<4xi3, strided<[1], offset: ?>, "local">, memref<4x4xi3, strided<[4, 1]>, "crossbar">, memref<4xi5, strided<[1], offset: ?>, "local">
          }
          pim.vlut %buffer_5, %pool_4 into %pool_2 : memref<8xi5, "local">, memref<32xi16, "local">, memref<8xi16, "local">
          scf.yield
        }
        case 5 {
          pim.memcp_dh %pool_2 into %result [%c0, %c0, %c8] : memref<8xi16, "local">, memref<2x4xi16, "host">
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
