// RUN: pimdsl-opt %s -p pim-merge-compute-nodes | filecheck %s

// Pools, exchanges, fills and results keep their element types.
func.func @main(%x: tensor<4xi8>) -> tensor<6xi32> {
  %a = spat.graph_compute (%in = %x : tensor<4xi8>) -> tensor<4xi24> {
    %r = spat.vmul %in, %in : tensor<4xi8> to tensor<4xi24>
    spat.yield %r : tensor<4xi24>
  }
  %edge = arith.constant -3 : i24
  %padded = tensor.pad %a low[0] high[2] {
  ^bb0(%i: index):
    tensor.yield %edge : i24
  } : tensor<4xi24> to tensor<6xi24>
  %b = spat.graph_compute (%in = %padded : tensor<6xi24>) -> tensor<6xi32> {
    %r = spat.vmul %in, %in : tensor<6xi24> to tensor<6xi32>
    spat.yield %r : tensor<6xi32>
  }
  func.return %b : tensor<6xi32>
}
// CHECK:      spat.scheduled_compute_batch {{.*}} cores [0]
// CHECK:        tensor.empty() : tensor<4xi24>
// CHECK-NEXT:   tensor.empty() : tensor<4xi8>
// CHECK:        spat.deferred_source {{.*}} : tensor<4xi24>
// CHECK:      spat.scheduled_compute_batch {{.*}} cores [1] shared_outs({{.*}} : tensor<6xi32>)
// CHECK:        tensor.empty() : tensor<6xi32>
// CHECK-NEXT:   tensor.empty() : tensor<6xi24>
// CHECK:        %[[EDGE:.*]] = arith.constant -3 : i24
// CHECK-NEXT:   tensor.splat %[[EDGE]] : tensor<2xi24>
// CHECK:        spat.deferred_communication {{.*}} : tensor<4xi24>
// CHECK:        spat.parallel_insert_slice {{.*}} : tensor<6xi32> into tensor<6xi32>
