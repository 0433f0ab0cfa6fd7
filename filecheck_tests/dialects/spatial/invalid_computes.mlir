// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: needs a body
func.func @main() {
  "spat.graph_compute"() <{operandSegmentSizes = array<i32: 0, 0, 0>}> ({
  }) : () -> ()
  func.return
}

// -----

// CHECK: block arguments must match the operands
func.func @main(%a: tensor<8xf32>) {
  "spat.graph_compute"(%a) <{operandSegmentSizes = array<i32: 0, 1, 0>}> ({
  ^bb0(%x: tensor<4xf32>):
    spat.yield
  }) : (tensor<8xf32>) -> ()
  func.return
}

// -----

// CHECK: weights must be constants
func.func @main(%a: tensor<8x4xf32>) {
  spat.graph_compute [%w = %a : tensor<8x4xf32>] {
    spat.yield
  }
  func.return
}

// -----

// CHECK: a batch has lanes, and no other compute does
func.func @main() {
  "spat.graph_compute"() <{lanes = 2, operandSegmentSizes = array<i32: 0, 0, 0>}> ({
    spat.yield
  }) : () -> ()
  func.return
}

// -----

// CHECK: needs at least 1 lane
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 0 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: needs 1,000,000,000,000 tasks, and the limit is 4,194,304
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 1000000000000 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: its operands and results need static shapes
func.func @main(%a: tensor<?xf32>) {
  %r = spat.graph_compute (%x = %a : tensor<?xf32>) -> tensor<?xf32> {
    spat.yield %x : tensor<?xf32>
  }
  func.return
}

// -----

// CHECK: has 3 groups for 2 lanes
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 groups [0, 1, 2] (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: has 2 phases for 1 lanes
func.func @main() {
  spat.graph_compute phases [1, 2] {
    spat.yield
  }
  func.return
}

// -----

// CHECK: a phase must be at least 1, or 0 for resident weights
func.func @main() {
  spat.graph_compute phases [-1] {
    spat.yield
  }
  func.return
}

// -----

// CHECK: takes no list of phases
func.func @main() {
  spat.scheduled_compute cores [0] phases [1] {
    spat.yield
  }
  func.return
}

// -----

// CHECK: only a scheduled compute has several blocks
func.func @main() {
  spat.graph_compute {
    spat.yield
  ^next:
    spat.yield
  }
  func.return
}

// -----

// CHECK: must end in spat.yield
func.func @main() {
  spat.graph_compute {
    "test.termop"() : () -> ()
  }
  func.return
}

// -----

// CHECK: must end in spat.in_parallel
func.func @main() {
  spat.graph_compute_batch %lane = 0 to 2 {
    "test.termop"() : () -> ()
  }
  func.return
}

// -----

// CHECK: can only end a compute that is no batch
func.func @main() {
  spat.graph_compute_batch %lane = 0 to 2 {
    spat.yield
  }
  func.return
}

// -----

// CHECK: can only end a batch
func.func @main() {
  spat.graph_compute {
    spat.in_parallel {
    }
  }
  func.return
}

// -----

// CHECK: results must match shared_outs
func.func @main() {
  %r = "spat.graph_compute_batch"() <{lanes = 2, operandSegmentSizes = array<i32: 0, 0, 0>}> ({
  ^bb0(%lane: index):
    spat.in_parallel {
    }
  }) : () -> tensor<8xf32>
  func.return
}

// -----

// CHECK: only a batch has shared_outs
func.func @main(%e: tensor<8xf32>) {
  spat.graph_compute shared_outs(%out = %e : tensor<8xf32>) {
    spat.yield
  }
  func.return
}

// -----

// CHECK: yields must match the results
func.func @main(%a: tensor<8xf32>) {
  %r = spat.graph_compute (%x = %a : tensor<8xf32>) -> tensor<4xf32> {
    spat.yield %x : tensor<8xf32>
  }
  func.return
}

// -----

// CHECK: spat.relu: operand #0 comes from outside its compute, which may capture only constants
func.func @main(%a: tensor<8xf32>) {
  spat.graph_compute {
    %y = spat.relu %a : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: arith.addi: operand #1 comes from outside its compute
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>, %i: index) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %row = arith.addi %lane, %i : index
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: cannot stand inside another compute
func.func @main() {
  spat.graph_compute {
    spat.graph_compute {
      spat.yield
    }
    spat.yield
  }
  func.return
}

// -----

// CHECK: spat.relu: reads a shared output, which lanes may only write
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %y = spat.relu %out : tensor<2x8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: holds only spat.parallel_insert_slice, not spat.relu
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      %y = spat.relu %x : tensor<8xf32>
    }
  }
  func.return
}

// -----

// CHECK: holds one plain block
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      ^bb0(%i: index):
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: must stand in spat.in_parallel, or anywhere in a scheduled batch
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    spat.in_parallel {
    }
  }
  func.return
}

// -----

// CHECK: can only write into one of its batch's shared_outs
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %x[0] [8] [1] : tensor<8xf32> into tensor<8xf32>
    }
  }
  func.return
}

// -----

// CHECK: needs 2 offsets
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: needs an operand for each of its dynamic offsets
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      "spat.parallel_insert_slice"(%x, %out, %lane) <{static_offsets = array<i64: 0, 0>, static_sizes = array<i64: 1, 8>, static_strides = array<i64: 1, 1>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}> : (tensor<8xf32>, tensor<2x8xf32>, index) -> ()
    }
  }
  func.return
}

// -----

// CHECK: strides must be 1
func.func @main(%a: tensor<8xf32>, %e: tensor<16xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<16xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane] [8] [2] : tensor<8xf32> into tensor<16xf32>
    }
  }
  func.return
}

// -----

// CHECK: the box of sizes [1, 8] at [2, 0] is out of the bounds [2, 8]
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 3 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: tensor.extract_slice: the box of sizes [8] at [1] is out of the bounds [8]
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %y = tensor.extract_slice %x[%lane] [8] [1] : tensor<8xf32> to tensor<8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: a tensor of [8] is no box of [1, 4]
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 4] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: a tensor of [8] is no box of [0, 8]
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[0, 0] [%lane, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: test.op: gives an index that does not follow from the lane and the loops
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %i = "test.op"() : () -> index
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: reads [1], which is outside its table
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %i = pim.lookup %lane in dense<[[0]]> : tensor<1x1xi32>
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%i, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: lanes 0 and 1 write boxes at [0] and [1] that overlap
func.func @main(%a: tensor<8xf32>, %e: tensor<16xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<16xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane] [8] [1] : tensor<8xf32> into tensor<16xf32>
    }
  }
  func.return
}

// -----

// CHECK: lane 0 writes boxes at [0, 0] and [0, 0] that overlap
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: spat.vadd: its inputs have shapes [0] and [8]
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.graph_compute_batch %lane = 0 to 2 (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %all = arith.constant 8 : index
    %p = tensor.extract_slice %x[0] [%lane] [1] : tensor<8xf32> to tensor<?xf32>
    %q = tensor.extract_slice %x[0] [%all] [1] : tensor<8xf32> to tensor<?xf32>
    %y = spat.vadd %p, %q : tensor<?xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: func.func: gives a matrix to a vmm, which takes only a constant or a slice of one
func.func @main(%a: tensor<8xf32>, %b: tensor<8x4xf32>) {
  spat.graph_compute (%x = %a : tensor<8xf32>, %m = %b : tensor<8x4xf32>) {
    %y = spat.vmm %x, %m : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: a weight's rows and columns must each have a single stride
func.func @main(%a: tensor<8xf32>) {
  %c = pim.constant #pim.values<[1.0]> : tensor<2x8x4xf32>
  spat.graph_compute [%w = %c : tensor<2x8x4xf32>] (%x = %a : tensor<8xf32>) {
    %halves = tensor.extract_slice %w[0, 0, 0] [2, 4, 4] [1, 1, 1] : tensor<2x8x4xf32> to tensor<2x4x4xf32>
    %m = tensor.collapse_shape %halves [[0, 1], [2]] : tensor<2x4x4xf32> into tensor<8x4xf32>
    %y = spat.vmm %x, %m : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: a view of a weight needs static shapes
func.func @main(%a: tensor<8xf32>) {
  %c = pim.constant #pim.values<[1.0]> : tensor<8x4xf32>
  %n = arith.constant 8 : index
  spat.graph_compute [%w = %c : tensor<8x4xf32>] (%x = %a : tensor<8xf32>) {
    %rows = tensor.extract_slice %w[0, 0] [%n, 4] [1, 1] : tensor<8x4xf32> to tensor<?x4xf32>
    %m = tensor.extract_slice %rows[0, 0] [8, 4] [1, 1] : tensor<?x4xf32> to tensor<8x4xf32>
    %y = spat.vmm %x, %m : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: [4000000000] is more than a chip can address
func.func @main(%a: tensor<4000000000xf32>) {
  spat.graph_compute (%x = %a : tensor<4000000000xf32>) {
    spat.yield
  }
  func.return
}

// -----

// CHECK: spat.graph_compute: needs 50,000,000 operations or more, and the limit is 40,000,000
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 50000000 : index
  spat.graph_compute {
    scf.for %i = %c0 to %n step %c1 {
    }
    spat.yield
  }
  func.return
}

// -----

// CHECK: tensor.empty: gives a matrix to a vmm, which takes only a constant or a slice of one
func.func @main(%a: tensor<2xf32>) {
  spat.graph_compute (%x = %a : tensor<2xf32>) {
    %m = tensor.empty() : tensor<2x2xf32>
    %y = spat.vmm %x, %m : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
    spat.yield
  }
  func.return
}
