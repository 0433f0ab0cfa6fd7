// RUN: pimdsl-opt %s --split-input-file -p spatial-layout-planning | filecheck %s
// RUN: pimdsl-opt %s --split-input-file -p spatial-layout-planning,spatial-layout-planning | filecheck %s

// A pool works channels last, the relu follows it, and the function's type stays.
func.func @pool(%x: tensor<1x3x8x8xf32>) -> tensor<1x3x4x4xf32> {
  %p = spat.pool_plan max %x kernel [2, 2] strides [2, 2] {layer = "pool"} : (tensor<1x3x8x8xf32>) -> tensor<1x3x4x4xf32>
  %r = spat.relu_plan %p : (tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32>
  func.return %r : tensor<1x3x4x4xf32>
}
// CHECK-LABEL: @pool(%x: tensor<1x3x8x8xf32>) -> tensor<1x3x4x4xf32>
// CHECK-NEXT: %0 = spat.materialize_layout %x {layer = "pool"} : tensor<1x3x8x8xf32> to tensor<1x3x8x8xf32, #spat.layout<nhwc_row_strip>>
// CHECK-NEXT: %p = spat.pool_plan max %0 {{.*}} -> tensor<1x3x4x4xf32, #spat.layout<nhwc_row_strip>>
// CHECK-NEXT: %r = spat.relu_plan %p {{.*}} -> tensor<1x3x4x4xf32, #spat.layout<nhwc_row_strip>>
// CHECK-NEXT: %1 = spat.materialize_layout %r {{.*}} to tensor<1x3x4x4xf32>
// CHECK-NEXT: func.return %1

// -----

!strips = tensor<1x2x2x3xf32, #spat.layout<nchw_row_strip>>
!fragments = tensor<1x2x2x3xf32, #spat.layout<fragmented>>
func.func @by_hand(%x: !strips) -> !strips {
  %v = spat.blueprint view %x disjoint complete operand [0, 0] source [0, 6]
      offsets [0, 0] [0, 1] [0, 0] [0, 0] sizes [1, 1] [1, 1] [2, 2] [3, 3] : !strips -> !fragments
  %r = spat.add_plan %x, %v : (!strips, !fragments) -> !strips
  func.return %r : !strips
}
// CHECK-LABEL: @by_hand
// CHECK-NEXT: %0 = spat.materialize_layout %x {{.*}} to tensor<1x2x2x3xf32>
// CHECK-NEXT: %v = spat.blueprint view %0 {{.*}} #spat.layout<fragmented>>
// CHECK-NEXT: %1 = spat.materialize_layout %v {{.*}} to tensor<1x2x2x3xf32, #spat.layout<nchw_row_strip>>
// CHECK-NEXT: %r = spat.add_plan %x, %1

// -----

!columns = tensor<4x8xf32, #spat.layout<[1, 0]>>
func.func @compute(%x: !columns) -> !columns {
  %r = spat.graph_compute (%v = %x : !columns) -> !columns {
    %y = spat.tanh %v : !columns
    spat.yield %y : !columns
  }
  func.return %r : !columns
}
// CHECK-LABEL: @compute
// CHECK-NEXT: %0 = spat.materialize_layout %x
// CHECK-NEXT: %r = spat.graph_compute (%v = %0 : tensor<4x8xf32>) -> tensor<4x8xf32>
// CHECK-NEXT:   spat.tanh %v : tensor<4x8xf32>
// CHECK:      %1 = spat.materialize_layout %r
// CHECK-NEXT: func.return %1
