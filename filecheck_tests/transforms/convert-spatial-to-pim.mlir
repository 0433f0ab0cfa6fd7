// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-spatial-to-pim | filecheck %s

// Phases join, each op gets a destination, and the result becomes an argument.
// CHECK-LABEL: func.func @product(%x: tensor<8xf32>, %result: memref<4xf32, "host">)
// CHECK:       pim.core 2 {
// CHECK:         %p = pim.vmm %x, %m into
// CHECK:         %r = pim.vrelu %p into
// CHECK-NEXT:    pim.memcp_dh %r into %result
// CHECK-NEXT:    pim.halt
func.func @product(%x: tensor<8xf32>) -> tensor<4xf32> {
  %m = pim.constant #pim.values<[0.5]> : tensor<8x4xf32>
  %y = spat.scheduled_compute cores [2] [%w = %m : tensor<8x4xf32>] (%v = %x : tensor<8xf32>)
      -> tensor<4xf32> {
    %p = spat.vmm %v, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
    spat.block_yield %p : tensor<4xf32> to ^second
  ^second(%q: tensor<4xf32>):
    %r = spat.relu %q : tensor<4xf32>
    spat.block_yield %r : tensor<4xf32>
  }
  func.return %y : tensor<4xf32>
}

// -----

// Blueprints that are still there are lowered first, as by lower-spatial-blueprints.
// CHECK-LABEL: func.func @straight_to_the_host
// CHECK:       pim.core 0 {
// CHECK:         pim.memcp_dh %r into %result [%c0{{\w*}}, %c0{{\w*}}, %c8{{\w*}}]
// CHECK:         %[[ZEROS:\w+]] = pim.zero into {{.*}} : tensor<4xf32>
// CHECK-NEXT:    pim.memcp_dh %[[ZEROS]] into %result
// CHECK:       pim.core 1 {
// CHECK:         pim.memcp_dh %t into %result [%c0{{\w*}}, %c12, %c8{{\w*}}]
func.func @straight_to_the_host(%x: tensor<8xf32>) -> tensor<20xf32> {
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

// A lane loads just its box. A softmax is a loop over rows.
// CHECK:      pim.core_batch %lane on [4, 5]
// CHECK:        pim.receive into %{{\w+}} [%lane]
// CHECK:        pim.memcp_hd {{.*}} : tensor<3x8xf32>
// CHECK:        scf.for
// CHECK:          pim.vsoftmax {{.*}} : tensor<8xf32>
func.func @main(%x: tensor<4x8xf32>) {
  spat.scheduled_compute_batch %lane = 0 to 2 cores [4, 5] (%v = %x : tensor<4x8xf32>) {
    %r = spat.channel_receive from %lane : tensor<8xf32>
    %rows = tensor.extract_slice %v[%lane, 0] [3, 8] [1, 1] : tensor<4x8xf32> to tensor<3x8xf32>
    %s = spat.softmax %rows : tensor<3x8xf32>
    spat.channel_send %s to %lane : tensor<3x8xf32>
    spat.in_parallel {
    }
  }
  func.return
}

// -----

// CHECK: spat.deferred_source: must be lowered before convert-spatial-to-pim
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

// CHECK: spat.softmax: needs a static shape
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  spat.scheduled_compute cores [0] {
    %r = spat.channel_receive from %c1 sizes %c2 : tensor<?x8xf32>
    %s = spat.softmax %r : tensor<?x8xf32>
    spat.channel_send %s to %c1 : tensor<?x8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: tensor.splat: can only fill with a constant
func.func @main(%x: tensor<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  spat.scheduled_compute cores [0] (%v = %x : tensor<8xf32>) {
    %value = tensor.extract %v[%c0] : tensor<8xf32>
    %s = tensor.splat %value : tensor<8xf32>
    spat.channel_send %s to %c1 : tensor<8xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: spat.relu: must be lowered before convert-spatial-to-pim
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = spat.relu %x : tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

// Rows are slices, and an i8 of any value takes one instruction to fill with.
// CHECK-LABEL: func.func @rows_and_fills
// CHECK:       %second = tensor.extract_slice %m[1, 0] [1, 8] [1, 1]
// CHECK:       %border = pim.fill into %{{\w+}} {value = -128 : i64} : tensor<1x8xi8>
// CHECK:       %r = pim.concat %second, %border into
func.func @rows_and_fills() {
  %c1 = arith.constant 1 : index
  spat.scheduled_compute cores [0] {
    %m = spat.channel_receive from %c1 : tensor<2x8xi8>
    %first, %second = spat.extract_rows %m : tensor<2x8xi8> -> tensor<1x8xi8> x 2
    %least = arith.constant -128 : i8
    %border = tensor.splat %least : tensor<1x8xi8>
    %r = tensor.concat dim(0) %second, %border : (tensor<1x8xi8>, tensor<1x8xi8>) -> tensor<2x8xi8>
    spat.channel_send %r to %c1 : tensor<2x8xi8>
    spat.yield
  }
  func.return
}
