// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p spatial-fuse-computes | filecheck %s

// Loose ops get computes, which merge. A constant with one value is made inside.
// CHECK-LABEL: func.func @chain
// CHECK-NEXT:  %w = pim.constant
// CHECK-NEXT:  spat.graph_compute [%{{\w+}} = %w : tensor<8x8xf32>] (%{{\w+}} = %x : tensor<8xf32>) ->
// CHECK-DAG:     spat.vmm
// CHECK-DAG:     tensor.splat
// CHECK:         spat.vadd
// CHECK-NEXT:    spat.yield
// CHECK-NOT:   spat.graph_compute
func.func @chain(%x: tensor<8xf32>) -> tensor<8xf32> {
  %w = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
  %bias = pim.constant #pim.values<[2.0]> : tensor<8xf32>
  %y = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  %z = spat.vadd %y, %bias : tensor<8xf32>
  func.return %z : tensor<8xf32>
}

// -----

// The matrix unit applies a ReLU that is the only user of its result.
// CHECK-LABEL: func.func @relu
// CHECK:       spat.vmm %{{\w+}}, %{{\w+}} relu :
// CHECK-NEXT:  spat.yield
func.func @relu(%x: tensor<8xf32>) -> tensor<8xf32> {
  %w = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
  %y = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  %z = spat.relu %y : tensor<8xf32>
  func.return %z : tensor<8xf32>
}

// -----

// Each lane reads what the same lane wrote.
// CHECK-LABEL: func.func @same_lanes
// CHECK:       spat.graph_compute_batch
// CHECK-NEXT:    tensor.extract_slice
// CHECK-NEXT:    %[[R:\w+]] = spat.relu
// CHECK-NEXT:    spat.tanh %[[R]]
// CHECK-NOT:   spat.graph_compute_batch
func.func @same_lanes(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %e = tensor.empty() : tensor<2x8xf32>
  %a = spat.graph_compute_batch %lane = 0 to 2 (%v = %x : tensor<2x8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %row = tensor.extract_slice %v[%lane, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
    %r = spat.relu %row : tensor<8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 8] [1, 1]
          : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  %b = spat.graph_compute_batch %lane = 0 to 2 (%v = %a : tensor<2x8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %row = tensor.extract_slice %v[%lane, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
    %r = spat.tanh %row : tensor<8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 8] [1, 1]
          : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return %b : tensor<2x8xf32>
}

// -----

// CHECK-LABEL: func.func @crossed_lanes
// CHECK:       %a = spat.graph_compute_batch
// CHECK:       %b = spat.graph_compute_batch
func.func @crossed_lanes(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %e = tensor.empty() : tensor<2x8xf32>
  %a = spat.graph_compute_batch %lane = 0 to 2 (%v = %x : tensor<2x8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %row = tensor.extract_slice %v[%lane, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
    %r = spat.relu %row : tensor<8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 8] [1, 1]
          : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  %b = spat.graph_compute_batch %lane = 0 to 2 (%v = %a : tensor<2x8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %other = affine.apply affine_map<(d0) -> (1 - d0)> (%lane)
    %row = tensor.extract_slice %v[%other, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
    %r = spat.tanh %row : tensor<8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 8] [1, 1]
          : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return %b : tensor<2x8xf32>
}

// -----

// Merged, the two would have to run both before and after the view between them.
// CHECK-LABEL: func.func @cycle
// CHECK:       spat.relu
// CHECK-NEXT:  spat.yield
// CHECK:       spat.blueprint
// CHECK-NEXT:  spat.graph_compute
func.func @cycle(%x: tensor<8xf32>) -> tensor<8xf32> {
  %a = spat.relu %x : tensor<8xf32>
  %swapped = spat.blueprint fragment_assembly %a disjoint complete
      operand [0, 0] source [0, 4] offsets [4, 0] sizes [4, 4] : tensor<8xf32> -> tensor<8xf32>
  %b = spat.vadd %a, %swapped : tensor<8xf32>
  func.return %b : tensor<8xf32>
}

// -----

// CHECK-LABEL: func.func @one_crossbar
// CHECK:       spat.graph_compute [%{{\w+}} = %v :
// CHECK:       spat.graph_compute [%{{\w+}} = %w :
builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_count = 1>} {
  func.func @one_crossbar(%x: tensor<8xf32>) -> tensor<8xf32> {
    %v = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
    %w = pim.constant #pim.values<[1.5]> : tensor<8x8xf32>
    %y = spat.vmm %x, %v : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
    %z = spat.vmm %y, %w : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
    func.return %z : tensor<8xf32>
  }
}

// -----

// CHECK: its matrix must be a constant, since crossbars are written once
func.func @main(%x: tensor<8xf32>, %w: tensor<8x8xf32>) -> tensor<8xf32> {
  %y = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

// CHECK: an op outside a compute needs static shapes
func.func @main(%x: tensor<?xf32>) {
  %y = spat.relu %x : tensor<?xf32>
  func.return
}

// -----

// A loop between computes is unrolled, and a branch is the side that it takes.
// CHECK-LABEL: func.func @control_flow
// CHECK-NEXT:  spat.graph_compute
// CHECK-NEXT:    %t = spat.tanh
// CHECK-NEXT:    spat.sigmoid %t
// CHECK-NEXT:    spat.yield
func.func @control_flow(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %y = scf.for %i = %c0 to %c2 step %c1 iter_args(%v = %x) -> (tensor<8xf32>) {
    %is_first = arith.cmpi eq, %i, %c0 : index
    %next = scf.if %is_first -> (tensor<8xf32>) {
      %t = spat.tanh %v : tensor<8xf32>
      scf.yield %t : tensor<8xf32>
    } else {
      %s = spat.sigmoid %v : tensor<8xf32>
      scf.yield %s : tensor<8xf32>
    }
    scf.yield %next : tensor<8xf32>
  }
  func.return %y : tensor<8xf32>
}

// -----

// A matrix that came as an input is named directly, and reshapes that undo each other go.
// CHECK-LABEL: func.func @matrix_input
// CHECK:       spat.graph_compute (%v = %x : tensor<8xf32>) ->
// CHECK-NEXT:    spat.vmm %v, %m
func.func @matrix_input(%x: tensor<8xf32>) -> tensor<4xf32> {
  %m = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
  %y = spat.graph_compute (%v = %x : tensor<8xf32>, %w = %m : tensor<8x4xf32>) -> tensor<4xf32> {
    %square = tensor.expand_shape %v [[0, 1]] output_shape [2, 4] : tensor<8xf32> into tensor<2x4xf32>
    %flat = tensor.collapse_shape %square [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
    %p = spat.vmm %flat, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    spat.yield %p : tensor<4xf32>
  }
  func.return %y : tensor<4xf32>
}
