// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: a constant needs a static shape
func.func @main() {
  %c = pim.constant #pim.values<[1.0]> : tensor<?xf32>
  func.return
}

// -----

// CHECK: has 2 values for 3 elements
func.func @main() {
  %c = pim.constant #pim.values<[1.0, 2.0]> : tensor<3xf32>
  func.return
}

// -----

// CHECK: the table must be a tensor<Nx1xi32>
func.func @main(%i: index) {
  %c = pim.lookup %i in dense<[[1]]> : tensor<1x1xi64>
  func.return
}

// -----

// CHECK: needs at least one core
func.func @main() {
  pim.core_batch %lane on [] {
    pim.halt
  }
  func.return
}

// -----

// CHECK: names a core twice
func.func @main() {
  pim.core_batch %lane on [1, 1] {
    pim.halt
  }
  func.return
}

// -----

// CHECK: core -1 is not on the chip
func.func @main() {
  pim.core -1 {
    pim.halt
  }
  func.return
}

// -----

// CHECK: core 2 already has a program
func.func @main() {
  pim.core 2 {
    pim.halt
  }
  pim.core_batch %lane on [0 to 7] {
    pim.halt
  }
  func.return
}

// -----

// CHECK: its body takes 0 index arguments
func.func @main() {
  pim.core 0 {
  ^bb0(%lane: index):
    pim.halt
  }
  func.return
}

// -----

// CHECK: its body must end in pim.halt
func.func @main() {
  pim.core 0 {
    "test.termop"() : () -> ()
  }
  func.return
}

// -----

// CHECK: 'pim.core' expects parent op 'func.func'
pim.core 0 {
  pim.halt
}

// -----

// CHECK: 'pim.halt' expects parent op to be one of 'pim.core', 'pim.core_batch'
func.func @main() {
  pim.halt
}

// -----

// CHECK: takes 2 inputs, not 1
func.func @main(%a: tensor<8xf32>, %d: tensor<8xf32>) {
  %r = pim.vvadd %a into %d : tensor<8xf32>
  func.return
}

// -----

// CHECK: takes 0 or 3 indices
func.func @main(%i: index, %a: tensor<8xf32>, %d: tensor<8xf32>) {
  %r = pim.memcp %a into %d [%i] : tensor<8xf32>
  func.return
}

// -----

// CHECK: gives its destination's type if that is a tensor, and else nothing
func.func @main(%d: tensor<8xf32>) {
  "pim.zero"(%d) <{operandSegmentSizes = array<i32: 0, 1, 0>}> : (tensor<8xf32>) -> ()
  func.return
}

// -----

// CHECK: an input has shape [4], not [8]
func.func @main(%a: tensor<4xf32>, %d: tensor<8xf32>) {
  %r = pim.vrelu %a into %d : tensor<4xf32>, tensor<8xf32>
  func.return
}

// -----

// CHECK: the vector has shape [4], not [8]
func.func @main(%a: tensor<4xf32>, %b: tensor<8x4xf32>, %d: tensor<4xf32>) {
  %r = pim.vmm %a, %b into %d : tensor<4xf32>, tensor<8x4xf32>, tensor<4xf32>
  func.return
}

// -----

// CHECK: takes a single vector
func.func @main(%a: tensor<2x8xf32>, %d: tensor<2x8xf32>) {
  %r = pim.vsoftmax %a into %d : tensor<2x8xf32>
  func.return
}

// -----

// CHECK: gives a single element
func.func @main(%a: tensor<8xf32>, %d: tensor<8xf32>) {
  %r = pim.vavg %a into %d : tensor<8xf32>
  func.return
}

// -----

// CHECK: its source must be in host memory
func.func @main(%a: memref<8xf32, "local">, %d: memref<8xf32, "local">) {
  pim.memcp_hd %a into %d : memref<8xf32, "local">
  func.return
}

// -----

// CHECK: its destination must be in host memory
func.func @main(%a: memref<8xf32, "local">, %d: memref<8xf32, "local">) {
  pim.memcp_dh %a into %d : memref<8xf32, "local">
  func.return
}

// -----

// CHECK: copies 4 elements into 8
func.func @main(%a: memref<4xf32, "local">, %d: memref<8xf32, "local">) {
  pim.memcp %a into %d : memref<4xf32, "local">, memref<8xf32, "local">
  func.return
}

// -----

// CHECK: the stride cannot be negative
func.func @main(%i: index, %a: tensor<8xf32>, %d: tensor<8xf32>) {
  %r = pim.vmv %a into %d [%i, %i, %i] {stride = -1} : tensor<8xf32>
  func.return
}

// -----

// CHECK: cannot broadcast [2] to [8]
func.func @main(%a: tensor<2xf32>, %d: tensor<8xf32>) {
  %r = pim.broadcast %a into %d : tensor<2xf32>, tensor<8xf32>
  func.return
}

// -----

// CHECK: pim.transpose: the result has shape [2, 8], not [8, 2]
func.func @main(%a: tensor<2x8xf32>, %d: tensor<2x8xf32>) {
  %r = pim.transpose %a into %d {permutation = array<i64: 1, 0>} : tensor<2x8xf32>
  func.return
}

// -----

// CHECK: pim.concat: the result has shape [8], not [16]
func.func @main(%a: tensor<8xf32>, %d: tensor<8xf32>) {
  %r = pim.concat %a, %a into %d {axis = 0} : tensor<8xf32>
  func.return
}
