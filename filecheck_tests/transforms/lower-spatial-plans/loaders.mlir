// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// Three groups take turns at the four rows of the result. Two of them also take turns at loading the
// five rows of the input, and the convolution reads what they pass on.
!in = tensor<1x1x5x3xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x4x2xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %y = spat.conv2d_plan %x, %w
      {mapping = #spat.mapping<"streamed-patch", tile = 2, row_replicas = 3, loaders = 2>}
      : (!in, tensor<1x1x2x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:      %[[ROWS:.*]] = spat.graph_compute_batch %lane = 0 to 5 groups [0, 1, 0, 1, 0] (%in = %x : tensor<1x5x3x1xf32>)
// CHECK-NEXT:   %[[ROW:.*]] = tensor.extract_slice %in[0, %lane, 0, 0] [1, 1, 3, 1]
// CHECK-NEXT:   spat.in_parallel {
// CHECK-NEXT:     spat.parallel_insert_slice %[[ROW]] into %out[0, %lane, 0, 0] [1, 1, 3, 1]
// CHECK:      spat.graph_compute_batch %{{.*}} = 0 to 4 groups [0, 1, 2, 0] [{{.*}}] (%in_1 = %[[ROWS]] : tensor<1x5x3x1xf32>)
// CHECK:        spat.vmm
