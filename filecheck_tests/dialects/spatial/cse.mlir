// RUN: pimdsl-opt %s -p cse,dce | filecheck %s

// The body keeps its own empty tensor, since it may not capture the equal one outside.
// CHECK: %e = tensor.empty
// CHECK: spat.graph_compute_batch
// CHECK-NEXT: %scratch = tensor.empty
// CHECK-NEXT: tensor.insert_slice %x into %scratch
// CHECK-NOT: spat.graph_compute
func.func @main(%a: tensor<8xf32>) -> tensor<16xf32> {
  %e = tensor.empty() : tensor<16xf32>
  %r = spat.graph_compute_batch %lane = 0 to 1 (%x = %a : tensor<8xf32>) shared_outs(%out = %e : tensor<16xf32>) {
    %scratch = tensor.empty() : tensor<16xf32>
    %y = tensor.insert_slice %x into %scratch[0] [8] [1] : tensor<8xf32> into tensor<16xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %y into %out[0] [16] [1] : tensor<16xf32> into tensor<16xf32>
    }
  }
  %dead = spat.graph_compute (%x = %a : tensor<8xf32>) -> tensor<8xf32> {
    spat.yield %x : tensor<8xf32>
  }
  func.return %r : tensor<16xf32>
}
