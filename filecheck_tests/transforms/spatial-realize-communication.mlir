// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p spatial-realize-communication | filecheck %s

// CHECK:      cores [2]
// CHECK-NEXT:   %[[TO:\w+]] = arith.constant 5 : index
// CHECK-NEXT:   spat.channel_send %v to %[[TO]]
// CHECK:      cores [5]
// CHECK-NEXT:   %[[FROM:\w+]] = arith.constant 2 : index
// CHECK-NEXT:   spat.channel_receive from %[[FROM]]
func.func @main(%x: tensor<8xf32>) {
  %c7 = arith.constant 7 : index
  spat.scheduled_compute cores [2] (%v = %x : tensor<8xf32>) {
    spat.deferred_source %v as %c7 : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [5] {
    %r7 = spat.deferred_communication %c7 : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// Peers that follow no rule come from a table.
// CHECK:      %[[TO:\w+]] = pim.lookup %i in dense<{{\[}}[4], [9], [1]]>
// CHECK-NEXT: spat.channel_send %v to %[[TO]]
func.func @main(%x: tensor<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  spat.scheduled_compute cores [0] (%v = %x : tensor<8xf32>) {
    scf.for %i = %c0 to %c3 step %c1 {
      spat.deferred_source %v as %i : tensor<8xf32>
    }
    spat.yield
  }
  spat.scheduled_compute_batch %lane = 0 to 3 cores [4, 9, 1] {
    %r = spat.deferred_communication %lane : tensor<8xf32>
    spat.in_parallel {
    }
  }
  func.return
}

// -----

// CHECK: exchange 1 is taken out of turn; both cores must keep the same order
func.func @main(%x: tensor<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  spat.scheduled_compute cores [0] (%v = %x : tensor<8xf32>) {
    spat.deferred_source %v as %c0 : tensor<8xf32>
    spat.deferred_source %v as %c1 : tensor<8xf32>
    spat.yield
  }
  spat.scheduled_compute cores [1] {
    %r1 = spat.deferred_communication %c1 : tensor<8xf32>
    %r0 = spat.deferred_communication %c0 : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: exchange 3 stays on one core; use the value itself
func.func @main(%x: tensor<8xf32>) {
  %c3 = arith.constant 3 : index
  spat.scheduled_compute cores [0] (%v = %x : tensor<8xf32>) {
    spat.deferred_source %v as %c3 : tensor<8xf32>
    %r3 = spat.deferred_communication %c3 : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: its ids are too far apart; number the exchanges consecutively
func.func @main(%x: tensor<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  spat.scheduled_compute cores [0] (%v = %x : tensor<8xf32>) {
    scf.for %i = %c0 to %c2 step %c1 {
      %id = affine.apply affine_map<(d0) -> (d0 * 100000000)> (%i)
      spat.deferred_source %v as %id : tensor<8xf32>
    }
    spat.yield
  }
  spat.scheduled_compute_batch %lane = 0 to 2 cores [1, 2] {
    %id = affine.apply affine_map<(d0) -> (d0 * 100000000)> (%lane)
    %r = spat.deferred_communication %id : tensor<8xf32>
    spat.in_parallel {
    }
  }
  func.return
}
