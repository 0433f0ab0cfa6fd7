// RUN: pimdsl-opt %s --split-input-file -p canonicalize | filecheck %s

// CHECK-LABEL: @only_yields_arguments
// CHECK-NEXT: func.return %b, %a
func.func @only_yields_arguments(%a: tensor<8xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<8xf32>) {
  %r:2 = spat.graph_compute (%x = %a : tensor<8xf32>, %y = %b : tensor<4xf32>) -> tensor<4xf32>, tensor<8xf32> {
    spat.yield %y, %x : tensor<4xf32>, tensor<8xf32>
  }
  func.return %r#0, %r#1 : tensor<4xf32>, tensor<8xf32>
}

// -----

// CHECK-LABEL: @unused_results_and_operands
// CHECK-NEXT: spat.graph_compute groups [3] (%y = %b : tensor<4xf32>) -> tensor<4xf32> attributes {layer = "fc"} {
// CHECK-NEXT: %kept = spat.relu %y
// CHECK-NEXT: spat.yield %kept : tensor<4xf32>
func.func @unused_results_and_operands(%a: tensor<8xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %c = pim.constant #pim.values<[1.0]> : tensor<8x4xf32>
  %r:2 = spat.graph_compute groups [3] [%w = %c : tensor<8x4xf32>] (%x = %a : tensor<8xf32>, %y = %b : tensor<4xf32>)
      -> tensor<4xf32> x 2 attributes {layer = "fc"} {
    %dropped = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    %kept = spat.relu %y : tensor<4xf32>
    spat.yield %dropped, %kept : tensor<4xf32>, tensor<4xf32>
  }
  func.return %r#1 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @unused_shared_output
// CHECK: spat.graph_compute_batch %lane = 0 to 2 (%y = %b : tensor<4xf32>) shared_outs(%second = %f : tensor<2x4xf32>) {
// CHECK-NEXT: spat.in_parallel {
// CHECK-NEXT: spat.parallel_insert_slice %y into %second
// CHECK-NEXT: }
func.func @unused_shared_output(%a: tensor<8xf32>, %b: tensor<4xf32>) -> tensor<2x4xf32> {
  %e = tensor.empty() : tensor<2x8xf32>
  %f = tensor.empty() : tensor<2x4xf32>
  %r:2 = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>, %y = %b : tensor<4xf32>)
      shared_outs(%first = %e : tensor<2x8xf32>, %second = %f : tensor<2x4xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %first[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
      spat.parallel_insert_slice %y into %second[%lane, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<2x4xf32>
    }
  }
  func.return %r#1 : tensor<2x4xf32>
}

// -----

// CHECK-LABEL: @one_lane
// CHECK-NEXT: spat.graph_compute groups [5] (%x = %a : tensor<8xf32>) -> tensor<8xf32> {
// CHECK-NEXT: %y = spat.relu %x
// CHECK-NEXT: spat.yield %y : tensor<8xf32>
func.func @one_lane(%a: tensor<8xf32>) -> tensor<8xf32> {
  %e = tensor.empty() : tensor<8xf32>
  %r = spat.graph_compute_batch %lane = 0 to 1 groups [5] (%x = %a : tensor<8xf32>) shared_outs(%out = %e : tensor<8xf32>) {
    %y = spat.relu %x : tensor<8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %y into %out[%lane] [8] [1] : tensor<8xf32> into tensor<8xf32>
    }
  }
  func.return %r : tensor<8xf32>
}

// -----

// CHECK-LABEL: @one_lane_keeps_what_it_does_not_write
// CHECK-NEXT: spat.graph_compute (%x = %a : tensor<8xf32>, %out = %b : tensor<16xf32>) -> tensor<16xf32> {
// CHECK-NEXT: %[[ALL:.*]] = tensor.insert_slice %x into %out[4] [8] [1]
// CHECK-NEXT: spat.yield %[[ALL]]
func.func @one_lane_keeps_what_it_does_not_write(%a: tensor<8xf32>, %b: tensor<16xf32>) -> tensor<16xf32> {
  %r = spat.graph_compute_batch %lane = 0 to 1 (%x = %a : tensor<8xf32>) shared_outs(%out = %b : tensor<16xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[4] [8] [1] : tensor<8xf32> into tensor<16xf32>
    }
  }
  func.return %r : tensor<16xf32>
}

// -----

// A core is never dead, and one that hands over parts of a result stays a batch.
// CHECK-LABEL: @scheduled
// CHECK: spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
// CHECK: spat.channel_send
// CHECK: spat.scheduled_compute_batch %{{.*}} = 0 to 1 cores [1]
func.func @scheduled(%a: tensor<8xf32>) -> tensor<16xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %e = tensor.empty() : tensor<16xf32>
  spat.scheduled_compute_batch %lane = 0 to 1 cores [0] (%x = %a : tensor<8xf32>) {
    spat.channel_send %x to %one : tensor<8xf32>
    spat.in_parallel {
    }
  }
  %r = spat.scheduled_compute_batch %lane = 0 to 1 cores [1] shared_outs(%out = %e : tensor<16xf32>) {
    %y = spat.channel_receive from %zero : tensor<8xf32>
    spat.parallel_insert_slice %y into %out[0] [8] [1] : tensor<8xf32> into tensor<16xf32>
    spat.in_parallel {
    }
  }
  func.return %r : tensor<16xf32>
}

// -----

// CHECK-LABEL: @blueprints
// CHECK-NEXT: %swapped = spat.blueprint fragment_assembly
// CHECK-NEXT: %view = spat.blueprint view
// CHECK-NEXT: func.return %a, %swapped, %view
func.func @blueprints(%a: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>, tensor<8xf32>) {
  %same = spat.blueprint fragment_assembly %a disjoint complete
      operand [0, 0] source [4, 0] offsets [4, 0] sizes [4, 4] : tensor<8xf32> -> tensor<8xf32>
  %swapped = spat.blueprint fragment_assembly %a disjoint complete
      operand [0, 0] source [4, 0] offsets [0, 4] sizes [4, 4] : tensor<8xf32> -> tensor<8xf32>
  %view = spat.blueprint view %a disjoint complete
      operand [0, 0] source [0, 4] offsets [0, 4] sizes [4, 4] : tensor<8xf32> -> tensor<8xf32>
  func.return %same, %swapped, %view : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>
}
