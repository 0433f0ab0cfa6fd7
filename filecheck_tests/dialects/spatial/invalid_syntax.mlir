// RUN: pimdsl-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: steps of 2 do not lead from 0 to 3
func.func @main(%x: tensor<4xf32>) {
  %r = spat.gather_plan %x axis 0 indices [0 to 3 by 2] : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: steps of 0 do not lead from 0 to 0
func.func @main(%x: tensor<4xf32>) {
  %r = spat.gather_plan %x axis 0 indices [0 to 0 by 0] : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: a list may hold at most 67108864 items
func.func @main(%x: tensor<4xf32>) {
  %r = spat.gather_plan %x axis 0 indices [(0 x 100000) x 100000] : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: 99999999999999999999 is too large
func.func @main(%x: tensor<4xf32>) {
  %r = spat.gather_plan %x axis 0 indices [99999999999999999999] : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: expected offsets once, with equally long lists
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint view %a disjoint complete operand [0, 0] source [0, 8]
      offsets [0, 2, 0] [0] sizes [2, 2] [4, 4] : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: unknown layout 'nhwc'; there are dense_nchw, nchw_row_strip, nhwc_row_strip, fragmented
"test.op"() {a = #spat.layout<nhwc>} : () -> ()

// -----

// CHECK: [0, 2] is no permutation of 2 axes
"test.op"() {a = #spat.layout<[0, 2]>} : () -> ()

// -----

// CHECK: replicas must be at least 1
"test.op"() {a = #spat.mapping<"im2col", replicas = 0>} : () -> ()

// -----

// CHECK: without a phase, all groups are resident
"test.op"() {a = #spat.mapping<"im2col", resident = 1>} : () -> ()

// -----

// CHECK: resident must be at most 2
"test.op"() {a = #spat.mapping<"im2col", replicas = 2, phase = 1, resident = 3>} : () -> ()

// -----

// CHECK: replicas must be less than 2^31
func.func @main(%x: tensor<2xf32>) {
  %r = spat.relu_plan %x {mapping = #spat.mapping<"spread", replicas = 2147483648>} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: a bound must fit a register of 32 bits, and 4294967296 does not
func.func @main(%x: tensor<2xf32>) {
  %r = spat.at_most %x, 4294967296 : tensor<2xf32>
  func.return
}
