// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: needs at least one core
func.func @main() {
  spat.scheduled_compute {
    spat.yield
  }
  func.return
}

// -----

// CHECK: names a core twice
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.scheduled_compute_batch %lane = 0 to 2 cores [1, 1] (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  func.return
}

// -----

// CHECK: core 100000 is not on the chip
func.func @main() {
  spat.scheduled_compute cores [100000] {
    spat.yield
  }
  func.return
}

// -----

// CHECK: core 1 already has a program
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.scheduled_compute_batch %lane = 0 to 2 cores [0, 1] (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  spat.scheduled_compute cores [1] {
    spat.yield
  }
  func.return
}

// -----

// CHECK: takes only arguments, constants and views of them, not a result of spat.scheduled_compute
func.func @main(%a: tensor<8xf32>) {
  %r = spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) -> tensor<8xf32> {
    spat.yield %x : tensor<8xf32>
  }
  %half = tensor.extract_slice %r[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %s = spat.scheduled_compute cores [1] (%x = %half : tensor<4xf32>) -> tensor<4xf32> {
    spat.yield %x : tensor<4xf32>
  }
  func.return
}

// -----

// CHECK: core 5 needs 6 crossbars, but has 4
builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_size = [8, 4], crossbar_count = 4>} {
  func.func @main(%a: tensor<8xf32>) {
    %c = pim.constant #pim.values<[1.0]> : tensor<3x8x6xf32>
    spat.scheduled_compute_batch %lane = 0 to 2 cores [4, 5] [%w = %c : tensor<3x8x6xf32>] (%x = %a : tensor<8xf32>) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %three = arith.constant 3 : index
      scf.for %step = %zero to %three step %one {
        // Lane 0 uses one tile again and again, and lane 1 three.
        %tile = arith.muli %step, %lane : index
        %m = tensor.extract_slice %w[%tile, 0, 0] [1, 8, 6] [1, 1, 1] : tensor<3x8x6xf32> to tensor<8x6xf32>
        %y = spat.vmm %x, %m : (tensor<8xf32>, tensor<8x6xf32>) -> tensor<6xf32>
      }
      spat.in_parallel {
      }
    }
    func.return
  }
}

// -----

// CHECK: lane 0 writes boxes at [0, 0] and [0, 0] that overlap
func.func @main(%a: tensor<8xf32>, %e: tensor<2x8xf32>) {
  %r = spat.scheduled_compute_batch %lane = 0 to 2 cores [0, 1] (%x = %a : tensor<8xf32>)
      shared_outs(%out = %e : tensor<2x8xf32>) {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    scf.for %step = %zero to %two step %one {
      spat.parallel_insert_slice %x into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
    spat.in_parallel {
    }
  }
  func.return
}

// -----

// CHECK: can only end a scheduled compute
func.func @main() {
  spat.graph_compute {
    spat.block_yield
  }
  func.return
}

// -----

// CHECK: must name the next phase, and only the last has none
func.func @main() {
  spat.scheduled_compute cores [0] {
    spat.block_yield
  ^next:
    spat.yield
  }
  func.return
}

// -----

// CHECK: must name the next phase, and only the last has none
func.func @main() {
  spat.scheduled_compute cores [0] {
    spat.block_yield to ^next
  ^next:
    spat.block_yield to ^next
  }
  func.return
}

// -----

// CHECK: its values must match the next phase's arguments
func.func @main() {
  spat.scheduled_compute cores [0] {
    spat.block_yield to ^next
  ^next(%x: tensor<8xf32>):
    spat.yield
  }
  func.return
}

// -----

// CHECK: each phase before the last must end in spat.block_yield
func.func @main() {
  spat.scheduled_compute cores [0] {
    spat.yield
  ^next:
    spat.yield
  }
  func.return
}

// -----

// CHECK: a batch yields nothing: its results are its shared_outs
func.func @main(%a: tensor<8xf32>) {
  spat.scheduled_compute_batch %lane = 0 to 2 cores [0, 1] (%x = %a : tensor<8xf32>) {
    spat.block_yield %x : tensor<8xf32>
  }
  func.return
}

// -----

// CHECK: must be inside a scheduled compute
func.func @main() {
  %id = arith.constant 7 : index
  spat.graph_compute {
    %y = spat.deferred_communication %id : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: needs 1 sizes for its result
func.func @main() {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] {
    %y = spat.deferred_communication %id : tensor<?xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: the table must be a tensor<Nx7xi32>
func.func @main() {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] {
    %y = spat.deferred_communication %id {table = dense<0> : tensor<1x2xi32>} : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: exchange 7 has no producer
func.func @main() {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] {
    %y = spat.deferred_communication %id : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: exchange 7 has no consumer
func.func @main(%a: tensor<8xf32>) {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: exchange 7 has a producer on core 0 and one on core 1
func.func @main(%a: tensor<8xf32>) {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [1] (%x = %a : tensor<8xf32>) {
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [2] {
    %y = spat.deferred_communication %id : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: exchange 7 has a consumer on core 1 and one on core 2
func.func @main(%a: tensor<8xf32>) {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [1] {
    %y = spat.deferred_communication %id : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [2] {
    %y = spat.deferred_communication %id : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: exchange 7 is handed over 2 times, but taken 1 times
func.func @main(%a: tensor<8xf32>) {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [1] {
    %y = spat.deferred_communication %id : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: exchange 7 has 8 elements, but 4 are expected
func.func @main(%a: tensor<8xf32>) {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [1] {
    %y = spat.deferred_communication %id : tensor<4xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: belongs to the scheduled stage, which has no channels yet
func.func @main(%a: tensor<8xf32>) {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    spat.deferred_source %x as %id : tensor<8xf32>
    spat.channel_send %x to %id : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: spat.channel_send: core 100000 is not on the chip
func.func @main(%a: tensor<8xf32>) {
  %peer = arith.constant 100000 : index
  spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
    spat.channel_send %x to %peer : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: core 7 names itself as its peer
func.func @main() {
  %id = arith.constant 7 : index
  spat.scheduled_compute cores [7] {
    %y = spat.channel_receive from %id : tensor<8xf32>
    spat.yield
  }
  func.return
}
