// The generic form is what tools without our dialects read and write.
// RUN: GENERIC_ROUNDTRIP

// Defaults, which the custom form leaves out, are properties here.
func.func @onnx(%x: tensor<1x2xf32>) {
  %w = onnx.Constant #pim.values<[0.5]> : tensor<3x2xf32>
  %y = onnx.Gemm %x, %w {transB = 1 : i64, layer = "dense"} : (tensor<1x2xf32>, tensor<3x2xf32>) -> tensor<1x3xf32>
  func.return
}
// GENERIC: %w = "onnx.Constant"() <{value = #pim.values<[0.5]>}> : () -> tensor<3x2xf32>
// GENERIC-NEXT: %y = "onnx.Gemm"(%x, %w) <{transB = 1 : i64, alpha = 1.000000e+00 : f32, beta = 1.000000e+00 : f32, transA = 0 : i64}> {layer = "dense"} : (tensor<1x2xf32>, tensor<3x2xf32>) -> tensor<1x3xf32>

// -----

func.func @plans(%x: tensor<1x1x4x4xi8>) {
  %y = spat.pool_plan max %x kernel [2, 2] strides [2, 2] {mapping = #spat.mapping<"pool", tile = 2>} : (tensor<1x1x4x4xi8>) -> tensor<1x1x2x2xi8>
  func.return
}
// GENERIC: %y = "spat.pool_plan"(%x) <{pads = array<i64: 0, 0, 0, 0>, strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, kind = #spat<reduction max>, kernel = array<i64: 2, 2>, mapping = #spat.mapping<"pool", tile = 2>}> : (tensor<1x1x4x4xi8>) -> tensor<1x1x2x2xi8>

// -----

// A batch's block takes the lane, the weights, the inputs and the shared outputs, in this order.
func.func @computes(%a: tensor<2xf32>, %e: tensor<2x2xf32>) {
  %m = pim.constant #pim.values<[0.5]> : tensor<2x2xf32>
  %r = spat.graph_compute_batch %lane = 0 to 2 groups [0, 0] [%w = %m : tensor<2x2xf32>] (%x = %a : tensor<2xf32>) shared_outs(%out = %e : tensor<2x2xf32>) {
    %y = spat.vmm %x, %w relu : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %y into %out[%lane, 0] [1, 2] [1, 1] : tensor<2xf32> into tensor<2x2xf32>
    }
  }
  func.return
}
// GENERIC: %m = "pim.constant"() <{value = #pim.values<[0.5]>}> : () -> tensor<2x2xf32>
// GENERIC-NEXT: %r = "spat.graph_compute_batch"(%m, %a, %e) <{lanes = 2 : i64, placement = array<i64: 0, 0>, operandSegmentSizes = array<i32: 1, 1, 1>}> ({
// GENERIC-NEXT: ^bb0(%lane: index, %w: tensor<2x2xf32>, %x: tensor<2xf32>, %out: tensor<2x2xf32>):
// GENERIC-NEXT:   %y = "spat.vmm"(%x, %w) <{relu}> : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
// GENERIC-NEXT:   "spat.in_parallel"() ({
// GENERIC-NEXT:     "spat.parallel_insert_slice"(%y, %out, %lane) <{static_offsets = array<i64: -9223372036854775808, 0>, static_sizes = array<i64: 1, 2>, static_strides = array<i64: 1, 1>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}> : (tensor<2xf32>, tensor<2x2xf32>, index) -> ()
// GENERIC-NEXT:   }) : () -> ()
// GENERIC-NEXT: }) : (tensor<2x2xf32>, tensor<2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>

// -----

func.func @cores(%host: memref<8xf32, "host">) {
  pim.core_batch %lane on [4, 5] {
    %from, %size = pim.lookup %lane in dense<[[0, 3], [3, 5]]> : tensor<2x2xi32>
    %local = memref.alloc() {address = 0 : i64} : memref<8xf32, "local">
    pim.memcp_hd %host into %local [%from, %from, %size] : memref<8xf32, "host">, memref<8xf32, "local">
    pim.halt
  }
  func.return
}
// GENERIC: "pim.core_batch"() <{cores = array<i64: 4, 5>}> ({
// GENERIC-NEXT: ^bb0(%lane: index):
// GENERIC-NEXT{LITERAL}:   %from, %size = "pim.lookup"(%lane) <{table = dense<[[0, 3], [3, 5]]> : tensor<2x2xi32>}> : (index) -> (index, index)
// GENERIC-NEXT:   %local = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> {address = 0 : i64} : () -> memref<8xf32, "local">
// GENERIC-NEXT:   "pim.memcp_hd"(%host, %local, %from, %from, %size) <{operandSegmentSizes = array<i32: 1, 1, 3>}> : (memref<8xf32, "host">, memref<8xf32, "local">, index, index, index) -> ()
// GENERIC-NEXT:   "pim.halt"() : () -> ()
// GENERIC-NEXT: }) : () -> ()
