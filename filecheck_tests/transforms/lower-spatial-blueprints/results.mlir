// RUN: pimdsl-opt %s --split-input-file -p lower-spatial-blueprints | filecheck %s

// Each core stores its own fragment, and the first one also the zeros between.
// CHECK-LABEL: func.func @main(%x: tensor<8xf32>, %result: memref<20xf32, "host">)
// CHECK:       spat.scheduled_compute cores [0]
// CHECK:       pim.memcp_dh %r into %result [%c0{{\w*}}, %c0{{\w*}}, %c8{{\w*}}]
// CHECK:       %[[ZEROS:\w+]] = tensor.splat %{{\w+}} : tensor<4xf32>
// CHECK-NEXT:  pim.memcp_dh %[[ZEROS]] into %result [%c0{{\w*}}, %c8{{\w*}}, %c4]
// CHECK:       spat.scheduled_compute cores [1]
// CHECK:       pim.memcp_dh %t into %result [%c0{{\w*}}, %c12, %c8{{\w*}}]
// CHECK-NEXT:  spat.yield
// CHECK-NEXT:  }
// CHECK-NEXT:  func.return
func.func @main(%x: tensor<8xf32>) -> tensor<20xf32> {
  %a = spat.scheduled_compute cores [0] (%v = %x : tensor<8xf32>) -> tensor<8xf32> {
    %r = spat.relu %v : tensor<8xf32>
    spat.yield %r : tensor<8xf32>
  }
  %b = spat.scheduled_compute cores [1] (%v = %x : tensor<8xf32>) -> tensor<8xf32> {
    %t = spat.tanh %v : tensor<8xf32>
    spat.yield %t : tensor<8xf32>
  }
  %y = spat.blueprint fragment_assembly %a, %b disjoint partial
      operand [0, 1] source [0, 0] offsets [0, 12] sizes [8, 8]
      : tensor<8xf32>, tensor<8xf32> -> tensor<20xf32>
  func.return %y : tensor<20xf32>
}

// -----

// Each lane makes three pairs of elements, and the result interleaves them: a run for each lane.
// CHECK-LABEL: func.func @main(%x: tensor<6xf32>, %result: memref<12xf32, "host">)
// CHECK-NOT:   shared_outs
// CHECK:       scf.for %[[I:\w+]] = %c0 to %c3
// CHECK-NEXT:    %[[FROM:\w+]] = affine.apply affine_map<(d0) -> ((d0 * 2))> (%[[I]])
// CHECK-NEXT:    %[[TO:\w+]] = affine.apply {{.*}}((d0 * 2) + (d1 * 4)))> (%lane, %[[I]])
// CHECK-NEXT:    pim.memcp_dh %r into %result [%[[FROM]], %[[TO]], %c2]
// CHECK-NOT:   spat.blueprint
func.func @main(%x: tensor<6xf32>) -> tensor<12xf32> {
  %e = tensor.empty() : tensor<2x6xf32>
  %rows = spat.scheduled_compute_batch %lane = 0 to 2 cores [4, 5] (%v = %x : tensor<6xf32>)
      shared_outs(%out = %e : tensor<2x6xf32>) {
    %r = spat.relu %v : tensor<6xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 6] [1, 1]
          : tensor<6xf32> into tensor<2x6xf32>
    }
  }
  %flat = tensor.collapse_shape %rows [[0, 1]] : tensor<2x6xf32> into tensor<12xf32>
  %y = spat.blueprint fragment_assembly %flat disjoint complete
      operand [0 x 6] source [0, 6, 2, 8, 4, 10] offsets [0 to 10 by 2] sizes [2 x 6]
      : tensor<12xf32> -> tensor<12xf32>
  func.return %y : tensor<12xf32>
}

// -----

// A core assembles for itself a blueprint of arguments that it takes.
// CHECK-LABEL: func.func @main(%a: tensor<2xf32>, %b: tensor<4xf32>, %result
// CHECK-NEXT:  spat.scheduled_compute cores [0] (%[[A:\w+]] = %a : tensor<2xf32>, %[[B:\w+]] = %b : tensor<4xf32>)
// CHECK:       tensor.insert_slice %[[A]] into %{{\w+}}[4] [2] [1]
// CHECK-NEXT:  %both = tensor.insert_slice %[[B]] into %{{\w+}}[0] [4] [1]
// CHECK-NEXT:  spat.relu %both
func.func @main(%a: tensor<2xf32>, %b: tensor<4xf32>) -> tensor<6xf32> {
  %both = spat.blueprint fragment_assembly %a, %b disjoint complete
      operand [0, 1] source [0, 0] offsets [4, 0] sizes [2, 4]
      : tensor<2xf32>, tensor<4xf32> -> tensor<6xf32>
  %y = spat.scheduled_compute cores [0] (%v = %both : tensor<6xf32>) -> tensor<6xf32> {
    %r = spat.relu %v : tensor<6xf32>
    spat.yield %r : tensor<6xf32>
  }
  func.return %y : tensor<6xf32>
}
