// RUN: pimdsl-opt %s -p convert-spatial-to-linalg | filecheck %s

builtin.module attributes {pim.options = {objective = "throughput"}} {
  func.func @main(%x: tensor<3x8xf32>) -> tensor<3x4xf32> attributes {
      pim.inputs = [#pim.port<"x", [8, 3], order [1, 0]>], pim.outputs = [#pim.port<"y", [3, 4]>]} {
    %m = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
    %e = tensor.empty() : tensor<3x4xf32>
    %r = spat.graph_compute_batch %lane = 0 to 3 [%w = %m : tensor<8x4xf32>] (%v = %x : tensor<3x8xf32>)
        shared_outs(%out = %e : tensor<3x4xf32>) attributes {layer = "fc"} {
      %row = tensor.extract_slice %v[%lane, 0] [1, 8] [1, 1] : tensor<3x8xf32> to tensor<1x8xf32>
      %p = spat.vmm %row, %w : (tensor<1x8xf32>, tensor<8x4xf32>) -> tensor<1x4xf32>
      %y = spat.tanh %p : tensor<1x4xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %y into %out[%lane, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<3x4xf32>
      }
    }
    func.return %r : tensor<3x4xf32>
  }
}
// CHECK:      builtin.module {
// CHECK-NEXT: func.func @main(%x: tensor<8x3xf32>) -> tensor<3x4xf32> {
// CHECK:        linalg.transpose ins(%x:tensor<8x3xf32>)
// CHECK:        %m = arith.constant dense<5.000000e-01> : tensor<8x4xf32>
// CHECK:        %r = scf.for %[[LANE:.*]] = {{.*}} iter_args(%[[OUT:.*]] = %e)
// CHECK:          %p = linalg.matmul ins(%row, %m
// CHECK:          %y = linalg.generic
// CHECK:            math.tanh
// CHECK:          tensor.insert_slice
// CHECK-NEXT:     scf.yield
