builtin.module attributes {pim.target = #pim.target<name = "chip", rules = "physical", cores = 2, vector_latency_cycle = 1, rob_size = 32, crossbar_count = 12, dac_latency_cycle = 0, xbar_latency = 100, sample_hold_latency_cycle = 0, adc_resolution = 8, output_buffer_latency_cycle = 0, local_memory = 65536, local_memory_config.data_width = 32, local_memory_config.write_latency_cycle = 1, local_memory_config.read_latency_cycle = 1, global_memory_config.data_width = 32, global_memory_config.static_power = 0, global_memory_config.write_latency_cycle = 1, global_memory_config.read_latency_cycle = 1, bus_width = 4, flit_latency.base = 2, flit_latency.per_hop = 2, flit_latency.global_memory = 50, analog.encoding = "offset", parts.cell.area_um2 = 0.001526, parts.cell.energy_pj = 0.001831, parts.input_buffer.area_um2 = 2.051, parts.input_buffer.static_mw = 0.0001211, parts.input_buffer.energy_pj = 0.109, parts.dac.area_um2 = 0.166, parts.dac.static_mw = 0.0003906, parts.dac.energy_pj = 0.3516, parts.sample_hold.area_um2 = 0.03906, parts.sample_hold.static_mw = 0.0000009766, parts.sample_hold.energy_pj = 0.000879, parts.adc.area_um2 = 1200, parts.adc.static_mw = 0.2, parts.adc.energy_pj = 1.406, parts.shift_adder.area_um2 = 30, parts.shift_adder.static_mw = 0.0025, parts.shift_adder.energy_pj = 0.01758, parts.output_buffer.area_um2 = 6.016, parts.output_buffer.static_mw = 0.0001797, parts.output_buffer.energy_pj = 0.02021, parts.vector.area_um2 = 56.25, parts.vector.static_mw = 0.006063, parts.vector.energy_pj = 0.02728, parts.local_memory.area_um2 = 1.3153, parts.local_memory.static_mw = 0.00003415, parts.local_memory.energy_pj = 0.6294, parts.bus.area_um2 = 2812.5, parts.bus.static_mw = 0.021875, parts.bus.energy_pj = 0.1969, parts.control.area_um2 = 1000, parts.control.static_mw = 0.05, parts.control.energy_pj = 0.45, parts.router.area_um2 = 9437.5, parts.router.static_mw = 0.2625, parts.router.energy_pj = 0.4725, parts.links.area_um2 = 22880000, parts.links.static_mw = 1040, parts.links.energy_pj = 292.5>, pim.options = {values = "integer"}} {
  func.func @main(%x: memref<1x1x2x2xi8, "host">, %result: memref<1x2x2x2xi8, "host">) attributes {pim.inputs = [#pim.port<"x", [1, 1, 2, 2], dtype uint8, scale 1 zero_point -128>], pim.outputs = [#pim.port<"y", [1, 2, 2, 2], order [0, 2, 3, 1], dtype int8, scale 1 zero_point 0>], pim.quantization = [{name = "x", bits = 8 : i64, scale = 1.000000e+00 : f32, zero_point = -128 : i64}, {name = "sums", least_weight_scale = 1.000000e+00 : f32, greatest_weight_scale = 1.000000e+00 : f32, weight_db = 1.500000e+02 : f32}, {name = "positive", bits = 8 : i64, scale = 1.600000e+01 : f32, zero_point = -20 : i64}]} {
    %weights = pim.constant #pim.integers<[1, 1, 0, 0, -2, 5, 1, 1, 3, 0, -2, 5, 0, 0, 3, 0]> : memref<1x4x4xi4, "crossbar">
    %constant = pim.constant #pim.integers<[4096]> : memref<1xi14, "host">
    %constant_1 = pim.constant #pim.integers<[-56, 456, -56, 456]> : memref<1x4xi14, "host">
    pim.core_batch %lane on [0, 1] {
      %c4 = arith.constant 4 : index
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c1 = arith.constant 1 : index
      %pool = memref.alloc() {address = 16 : i64} : memref<4xi8, "local">
      %pool_1 = memref.alloc() {address = 20 : i64} : memref<4xi8, "local">
      %pool_2 = memref.alloc() {address = 0 : i64} : memref<4xi14, "local">
      %pool_3 = memref.alloc() {address = 8 : i64} : memref<4xi14, "local">
      %0 = affine.apply affine_map<(d0) -> ((d0 * 6))> (%lane)
      %1 = affine.apply affine_map<(d0) -> (((d0 * 6) + 6))> (%lane)
      scf.for %2 = %0 to %1 step %c1 {
        %3, %4 = pim.lookup %2 in dense<[[1, 0], [0, 0], [2, 0], [3, 0], [4, 0], [5, 0], [1, 1], [0, 1], [2, 1], [3, 1], [4, 1], [5, 1]]> : tensor<12x2xi32>
        scf.index_switch %3 {layers = ["", "", "", "", "", ""]}
        case 0 {
          %5 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%4)
          pim.memcp_hd %x into %pool_1 [%5, %c1, %c2] : memref<1x1x2x2xi8, "host">, memref<4xi8, "local">
          scf.yield
        }
        case 1 {
          scf.for %6 = %c0 to %c2 step %c1 {
            %7 = affine.apply affine_map<(d0) -> ((d0 * 3))> (%6)
            %8 = memref.subview %pool_1[%7] [1] [1] : memref<4xi8, "local"> to memref<1xi8, strided<[1], offset: ?>, "local">
            pim.fill into %8 {value = -128 : i64} : memref<1xi8, strided<[1], offset: ?>, "local">
          }
          scf.yield
        }
        case 2 {
          pim.memcp_hd %constant_1 into %pool_2 [%c0, %c0, %c4] : memref<1x4xi14, "host">, memref<4xi14, "local">
          scf.yield
        }
        case 3 {
          %buffer = memref.alloc() {address = 24 : i64} : memref<1xi14, "local">
          pim.memcp_hd %constant into %buffer [%c0, %c0, %c1] : memref<1xi14, "host">, memref<1xi14, "local">
          pim.vmv %buffer into %pool_3 [%c0, %c0, %c4] {stride = 0 : i64} : memref<1xi14, "local">, memref<4xi14, "local">
          scf.yield
        }
        case 4 {
          %buffer_1 = memref.alloc() {address = 24 : i64} : memref<4xi14, "local">
          %9 = memref.reinterpret_cast %weights to offset: [0], sizes: [4, 4], strides: [4, 1] : memref<1x4x4xi4, "crossbar"> to memref<4x4xi4, strided<[4, 1]>, "crossbar">
          pim.vmm %pool_1, %9 into %buffer_1 : memref<4xi8, "local">, memref<4x4xi4, strided<[4, 1]>, "crossbar">, memref<4xi14, "local">
          pim.vvadd %buffer_1, %pool_2 into %buffer_1 : memref<4xi14, "local">
          %buffer_2 = memref.alloc() {address = 32 : i64} : memref<4xi26, "local">
          pim.vvmul %buffer_1, %pool_3 into %buffer_2 : memref<4xi14, "local">, memref<4xi14, "local">, memref<4xi26, "local">
          %buffer_3 = memref.alloc() {address = 24 : i64} : memref<4xi10, "local">
          pim.vdrop %buffer_2 into %buffer_3 {bytes = 2 : i64} : memref<4xi26, "local">, memref<4xi10, "local">
          pim.vrsl %buffer_3 into %buffer_3 {bound = -20 : i32} : memref<4xi10, "local">
          pim.vrsu %buffer_3 into %pool {bound = 127 : i32} : memref<4xi10, "local">, memref<4xi8, "local">
          scf.yield
        }
        case 5 {
          %10 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%4)
          pim.memcp_dh %pool into %result [%c0, %10, %c4] : memref<4xi8, "local">, memref<1x2x2x2xi8, "host">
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
