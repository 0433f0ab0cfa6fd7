// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the column of indices has shape [3], not [3, 1]
func.func @main(%i: tensor<3xf32>, %t: tensor<5x8xf32>) {
  %r = spat.embedding_plan %i, %t : (tensor<3xf32>, tensor<5x8xf32>) -> tensor<3x8xf32>
  func.return
}

// -----

// CHECK: an index has at most 32 bits
func.func @main(%i: tensor<3x1xi40>, %t: tensor<5x8xi8>) {
  %r = spat.embedding_plan %i, %t : (tensor<3x1xi40>, tensor<5x8xi8>) -> tensor<3x8xi8>
  func.return
}

// -----

// CHECK: the table must be a matrix
func.func @main(%i: tensor<3xf32>, %t: tensor<8xf32>) {
  %r = spat.load_rows %i, %t : (tensor<3xf32>, tensor<8xf32>) -> tensor<3x8xf32>
  func.return
}

// -----

// CHECK: its indices must be f32 or i32
func.func @main(%i: tensor<3xi8>, %t: tensor<5x8xi8>) {
  %r = spat.load_rows %i, %t : (tensor<3xi8>, tensor<5x8xi8>) -> tensor<3x8xi8>
  func.return
}

// -----

// CHECK: a table of 40 elements has no rows of 7
func.func @main(%i: tensor<3xf32>, %t: tensor<40xf32>, %d: tensor<7xf32>, %n: index) {
  %r = pim.load_row %i, %t into %d [%n] : tensor<3xf32>, tensor<40xf32>, tensor<7xf32>
  func.return
}

// -----

// CHECK: its inputs must be in host memory
func.func @main(%i: memref<3xf32, "local">, %t: tensor<40xf32>, %d: tensor<8xf32>, %n: index) {
  %r = pim.load_row %i, %t into %d [%n] : memref<3xf32, "local">, tensor<40xf32>, tensor<8xf32>
  func.return
}
