// RUN: ROUNDTRIP

func.func @main(%host: memref<16xf32, "host">) {
  // CHECK: pim.constant #pim.values<[0.1, -0.0, 1.0e+20]> : tensor<3xf32>
  %finite = pim.constant #pim.values<[0.1, -0.0, 1.0e20]> : tensor<3xf32>
  // CHECK: pim.constant #pim.values<"0x000080FF"> : tensor<64xf32>
  %lowest = pim.constant #pim.values<[-inf]> : tensor<64xf32>
  // CHECK: pim.core_batch %lane on [0 to 7] {
  pim.core_batch %lane on [0, 1, 2, 3, 4, 5, 6, 7] {
    // CHECK: %from, %size = pim.lookup %lane in dense<2> : tensor<8x2xi32>
    %from, %size = pim.lookup %lane in dense<2> : tensor<8x2xi32>
    %local = memref.alloc() : memref<8xf32, "local">
    // CHECK: pim.memcp_hd %host into %local [%from, %from, %size] : memref<16xf32, "host">, memref<8xf32, "local">
    pim.memcp_hd %host into %local [%from, %from, %size] : memref<16xf32, "host">, memref<8xf32, "local">
    // CHECK: pim.vrsu %local into %local {bound = 6 : i32, layer = "clip"} : memref<8xf32, "local">{{$}}
    pim.vrsu %local into %local {layer = "clip", bound = 6 : i32} : memref<8xf32, "local">, memref<8xf32, "local">
    pim.halt
  }
  func.return
}
