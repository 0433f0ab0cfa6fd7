// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: spat.define_group %i, %i, %i
// CHECK: spat.write_rows %a, %i, %i, %i : tensor<8xf32>
// CHECK: %r = spat.group_vmm %a, %i relu : tensor<8xf32> to tensor<4xf32>
func.func @main(%a: tensor<8xf32>, %i: index) {
  spat.define_group %i, %i, %i
  spat.write_rows %a, %i, %i, %i : tensor<8xf32>
  %r = spat.group_vmm %a, %i relu : tensor<8xf32> to tensor<4xf32>
  func.return
}

// -----

// CHECK: takes two static matrices
func.func @main(%a: tensor<8xf32>, %b: tensor<8x4xf32>) {
  %r = spat.matmul %a, %b : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: the first operand has shape [2, 7], not [2, 8]
func.func @main(%a: tensor<2x7xf32>, %b: tensor<8x4xf32>) {
  %r = spat.matmul %a, %b : (tensor<2x7xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: a 129x4 matrix does not fit one array group
func.func @main(%a: tensor<2x129xf32>, %b: tensor<129x4xf32>) {
  %r = spat.matmul %a, %b : (tensor<2x129xf32>, tensor<129x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: its weights are i9, and the chip's have 8 bits
func.func @main(%a: tensor<2x8xi16>, %b: tensor<8x4xi9>) {
  %r = spat.matmul %a, %b : (tensor<2x8xi16>, tensor<8x4xi9>) -> tensor<2x4xi32>
  func.return
}

// -----

// CHECK: its weights are i16, and the chip's have 8 bits
func.func @main(%a: tensor<8xi16>, %i: index) {
  pim.xwr %a, %i, %i, %i : tensor<8xi16>
  func.return
}

// -----

// CHECK: a 200x4 matrix does not fit one array group
func.func @main(%a: tensor<200xf32>, %d: tensor<4xf32>, %i: index) {
  %r = pim.xmul %a into %d [%i] : tensor<200xf32>, tensor<4xf32>
  func.return
}

// -----

// CHECK: cannot be in a graph compute
func.func @main() {
  spat.graph_compute {
    %c1 = arith.constant 1 : index
    spat.define_group %c1, %c1, %c1
    spat.yield
  }
  func.return
}

// -----

// CHECK: a group's number cannot be negative
func.func @main() {
  spat.scheduled_compute cores [0] {
    %c1 = arith.constant 1 : index
    %g = arith.constant -1 : index
    spat.define_group %g, %c1, %c1
    spat.yield
  }
  func.return
}
