// RUN: pimdsl-opt %s --split-input-file --allow-unregistered-dialect -p spatial-combine-layouts | filecheck %s

// The foreign ops in these tests need their types as they are, so they pin layouts.

!rows = tensor<32x64xf32>
!columns = tensor<32x64xf32, #spat.layout<[1, 0]>>
func.func @cancels() {
  %x = "host.read"() : () -> !rows
  %0 = spat.materialize_layout %x : !rows to !columns
  %a = spat.relu_plan %0 : (!columns) -> !columns
  %b = spat.pad_plan %a low [0, 0] high [0, 0] : (!columns) -> !columns
  %1 = spat.materialize_layout %b : !columns to !rows
  "host.write"(%1) : (!rows) -> ()
  func.return
}
// CHECK-LABEL: @cancels
// CHECK-NOT: spat.layout
// CHECK: "host.write"(%b)

// -----

func.func @merges() {
  %x = "host.read"() : () -> tensor<2x3x4xf32>
  %0 = spat.materialize_layout %x : tensor<2x3x4xf32> to tensor<2x3x4xf32, #spat.layout<[1, 0, 2]>>
  %1 = spat.materialize_layout %0 : tensor<2x3x4xf32, #spat.layout<[1, 0, 2]>> to tensor<2x3x4xf32, #spat.layout<[2, 1, 0]>>
  "host.write"(%1) : (tensor<2x3x4xf32, #spat.layout<[2, 1, 0]>>) -> ()
  func.return
}
// CHECK-LABEL: @merges
// CHECK:      spat.materialize_layout %x : tensor<2x3x4xf32> to tensor<2x3x4xf32, #spat.layout<[2, 1, 0]>>
// CHECK-NEXT: "host.write"

// -----

// It passes the reduction, where the tensor gets smaller, but not the pad after it.
!turned = tensor<8x4x16xf32, #spat.layout<[2, 1, 0]>>
!small = tensor<8x1x16xf32, #spat.layout<[2, 1, 0]>>
!padded = tensor<8x1x99xf32, #spat.layout<[2, 1, 0]>>
func.func @to_the_smallest_tensor() {
  %x = "host.read"() : () -> tensor<8x4x16xf32>
  %0 = spat.materialize_layout %x : tensor<8x4x16xf32> to !turned
  %s = spat.reduce_plan sum %0 axes [1] : (!turned) -> !small
  %p = spat.pad_plan %s low [0, 0, 0] high [0, 0, 83] : (!small) -> !padded
  "host.write"(%p) : (!padded) -> ()
  func.return
}
// CHECK-LABEL: @to_the_smallest_tensor
// CHECK:      %s = spat.reduce_plan sum %x
// CHECK-NEXT: %0 = spat.materialize_layout %s
// CHECK-NEXT: %p = spat.pad_plan %0

// -----

!rows = tensor<32x64xf32>
!columns = tensor<32x64xf32, #spat.layout<[1, 0]>>
!both = tensor<32x128xf32, #spat.layout<[1, 0]>>
func.func @one_for_two() {
  %x, %y = "host.read"() : () -> (!rows, !rows)
  %0 = spat.materialize_layout %x : !rows to !columns
  %1 = spat.materialize_layout %y : !rows to !columns
  %c = spat.concat_plan %0, %1 axis 1 : (!columns, !columns) -> !both
  "host.write"(%c) : (!both) -> ()
  func.return
}
// CHECK-LABEL: @one_for_two
// CHECK:      %c = spat.concat_plan %x, %y
// CHECK-NEXT: spat.materialize_layout %c

// -----

// Runs of two elements are slower than the copies that avoid them.
func.func @short_runs() {
  %x = "host.read"() : () -> tensor<512x2xf32>
  %c = spat.concat_plan %x, %x axis 1 : (tensor<512x2xf32>, tensor<512x2xf32>) -> tensor<512x4xf32>
  "host.write"(%c) : (tensor<512x4xf32>) -> ()
  func.return
}
// CHECK-LABEL: @short_runs
// CHECK:      %0 = spat.materialize_layout %x
// CHECK-NEXT: %c = spat.concat_plan %0, %0 {{.*}} -> tensor<512x4xf32, #spat.layout<[1, 0]>>
// CHECK-NEXT: spat.materialize_layout %c

// -----

!rows = tensor<32x64xf32>
func.func @out_of_a_loop(%first: index, %end: index, %step: index) {
  %x, %y = "host.read"() : () -> (!rows, !rows)
  %r = scf.for %i = %first to %end step %step iter_args(%v = %x) -> (!rows) {
    %s = spat.softmax_plan %v axis 0 : (!rows) -> !rows
    %t = spat.add_plan %s, %y : (!rows, !rows) -> !rows
    scf.yield %t : !rows
  }
  "host.write"(%r) : (!rows) -> ()
  func.return
}
// CHECK-LABEL: @out_of_a_loop
// CHECK:      spat.materialize_layout %y
// CHECK-NEXT: spat.materialize_layout %x
// CHECK-NEXT: %r = scf.for {{.*}} -> (tensor<32x64xf32, #spat.layout<[1, 0]>>)
// CHECK-NEXT:   %s = spat.softmax_plan %v
// CHECK-NEXT:   %t = spat.add_plan %s
// CHECK-NEXT:   scf.yield %t
// CHECK-NEXT: }
// CHECK-NEXT: spat.materialize_layout %r

// -----

!rows = tensor<32x64xf32>
func.func @out_of_branches(%flag: i1) {
  %x = "host.read"() : () -> !rows
  %r = scf.if %flag -> (!rows) {
    %a = spat.softmax_plan %x axis 0 : (!rows) -> !rows
    scf.yield %a : !rows
  } else {
    %b = spat.softmax_plan %x axis 0 : (!rows) -> !rows
    %c = spat.relu_plan %b : (!rows) -> !rows
    scf.yield %c : !rows
  }
  "host.write"(%r) : (!rows) -> ()
  func.return
}
// CHECK-LABEL: @out_of_branches
// CHECK:      spat.materialize_layout %x
// CHECK-NEXT: %r = scf.if
// CHECK-NEXT:   %a = spat.softmax_plan
// CHECK-NEXT:   scf.yield %a
// CHECK-NEXT: } else {
// CHECK-NEXT:   %b = spat.softmax_plan
// CHECK-NEXT:   %c = spat.relu_plan %b
// CHECK-NEXT:   scf.yield %c
// CHECK-NEXT: }
// CHECK-NEXT: spat.materialize_layout %r

// -----

!rows = tensor<32x64xf32>
!columns = tensor<32x64xf32, #spat.layout<[1, 0]>>
func.func @recomputes() {
  %x, %y = "host.read"() : () -> (tensor<32x1xf32>, tensor<1x64xf32>)
  %sum = spat.add_plan %x, %y : (tensor<32x1xf32>, tensor<1x64xf32>) -> !rows
  %0 = spat.materialize_layout %sum : !rows to !columns
  "host.write"(%sum, %0) : (!rows, !columns) -> ()
  func.return
}
// CHECK-LABEL: @recomputes
// CHECK:      spat.add_plan %x, %y {{.*}} -> tensor<32x64xf32>
// CHECK-NEXT: spat.add_plan %x, %y {{.*}} -> tensor<32x64xf32, #spat.layout<[1, 0]>>
// CHECK-NEXT: "host.write"

// -----

!columns = tensor<2x2xf32, #spat.layout<[1, 0]>>
func.func @into_a_constant() {
  %c = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
  %0 = spat.materialize_layout %c : tensor<2x2xf32> to !columns
  "host.write"(%0) : (!columns) -> ()
  func.return
}
// CHECK-LABEL: @into_a_constant
// CHECK-NEXT: pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32, #spat.layout<[1, 0]>>
// CHECK-NEXT: "host.write"

// -----

func.func @into_the_input_and_the_rows_of_a_weight(%x: tensor<1x2x2x4xf32>) -> tensor<1x1xf32> {
  %w = pim.constant #pim.values<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<6x1xf32>
  %p = spat.pool_plan max %x kernel [2, 2] : (tensor<1x2x2x4xf32>) -> tensor<1x2x1x3xf32>
  %f = spat.reshape_plan %p : (tensor<1x2x1x3xf32>) -> tensor<1x6xf32>
  %r = spat.gemm_plan %f, %w : (tensor<1x6xf32>, tensor<6x1xf32>) -> tensor<1x1xf32>
  func.return %r : tensor<1x1xf32>
}
// CHECK-LABEL: @into_the_input_and_the_rows_of_a_weight(%x: tensor<1x2x2x4xf32, #spat.layout<nhwc_row_strip>>)
// CHECK-NEXT: %p = spat.pool_plan max %x
// CHECK-NEXT: spat.transpose_plan %p permutation [0, 2, 3, 1]
// CHECK-NEXT: %[[FLAT:.*]] = spat.reshape_plan
// CHECK-NEXT: pim.constant #pim.values<[0.0, 3.0, 1.0, 4.0, 2.0, 5.0]>
// CHECK-NEXT: %r = spat.gemm_plan %[[FLAT]]

// -----

func.func @into_the_output_and_the_columns_of_a_weight(%x: tensor<1x1xf32>) -> tensor<1x2x1x2xf32> {
  %w = pim.constant #pim.values<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<1x6xf32>
  %g = spat.gemm_plan %x, %w : (tensor<1x1xf32>, tensor<1x6xf32>) -> tensor<1x6xf32>
  %i = spat.reshape_plan %g : (tensor<1x6xf32>) -> tensor<1x2x1x3xf32>
  %p = spat.pool_plan max %i kernel [1, 2] : (tensor<1x2x1x3xf32>) -> tensor<1x2x1x2xf32>
  func.return %p : tensor<1x2x1x2xf32>
}
// CHECK-LABEL: @into_the_output_and_the_columns_of_a_weight({{.*}}) -> tensor<1x2x1x2xf32, #spat.layout<nhwc_row_strip>>
// CHECK-NEXT: pim.constant #pim.values<[0.0, 3.0, 1.0, 4.0, 2.0, 5.0]>
// CHECK-NOT:  spat.materialize_layout

// -----

// A function that the module calls keeps its type.
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %s = spat.softmax_plan %x axis 0 : (tensor<4x8xf32>) -> tensor<4x8xf32>
  func.return %s : tensor<4x8xf32>
}
func.func @caller(%x: tensor<4x8xf32>) {
  %r = func.call @main(%x) : (tensor<4x8xf32>) -> tensor<4x8xf32>
  func.return
}
// CHECK-LABEL: @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32>
// CHECK-NEXT: spat.materialize_layout %x
