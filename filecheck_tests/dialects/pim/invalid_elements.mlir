// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: pim.vmm: the vector, the matrix and the result must be all f32 or all integers, not i8 and f32
func.func @main(%x: tensor<2xi8>, %w: tensor<2x2xi8>, %d: tensor<2xf32>) {
  %r = pim.vmm %x, %w into %d : tensor<2xi8>, tensor<2x2xi8>, tensor<2xf32>
  func.return
}

// -----

// CHECK: pim.vvadd: its inputs must have one element type, not i8 and i32
func.func @main(%x: tensor<2xi8>, %y: tensor<2xi32>) {
  %r = pim.vvadd %x, %y into %y : tensor<2xi8>, tensor<2xi32>, tensor<2xi32>
  func.return
}

// -----

// CHECK: pim.memcp: its inputs and its destination must have one element type, not i8 and i32
func.func @main(%x: tensor<2xi8>, %d: tensor<2xi32>) {
  %r = pim.memcp %x into %d : tensor<2xi8>, tensor<2xi32>
  func.return
}

// -----

// CHECK: pim.constant: elements of type i8 need #pim.integers
func.func @main() {
  %r = pim.constant #pim.values<[1.0]> : tensor<2xi8>
  func.return
}

// -----

// CHECK: pim.constant: one of its values is 8, which is no i4
func.func @main() {
  %r = pim.constant #pim.integers<[7, 8]> : tensor<2xi4>
  func.return
}

// -----

// CHECK: pim.vlut: the input has shape [2], not [3]
func.func @main(%x: tensor<2xi2>, %t: tensor<4xi8>, %d: tensor<3xi8>) {
  %r = pim.vlut %x, %t into %d : tensor<2xi2>, tensor<4xi8>, tensor<3xi8>
  func.return
}

// -----

// CHECK: pim.vlut: its table needs 4 entries, not 5
func.func @main(%x: tensor<2xi2>, %t: tensor<5xi8>, %d: tensor<2xi8>) {
  %r = pim.vlut %x, %t into %d : tensor<2xi2>, tensor<5xi8>, tensor<2xi8>
  func.return
}

// -----

// CHECK: pim.vdrop: the input has shape [2], not [3]
func.func @main(%x: tensor<2xi16>, %d: tensor<3xi8>) {
  %r = pim.vdrop %x into %d {bytes = 1 : i64} : tensor<2xi16>, tensor<3xi8>
  func.return
}

// -----

// CHECK: pim.vdrop: cannot drop 2 of 2 bytes, and keep 1
func.func @main(%x: tensor<2xi16>, %d: tensor<2xi8>) {
  %r = pim.vdrop %x into %d {bytes = 2 : i64} : tensor<2xi16>, tensor<2xi8>
  func.return
}

// -----

// CHECK: pim.vvsra: takes only integers, not f32
func.func @main(%x: tensor<2xf32>) {
  %r = pim.vvsra %x, %x into %x : tensor<2xf32>
  func.return
}

// -----

// CHECK: pim.fill: fills only integers; use pim.zero or pim.broadcast
func.func @main(%d: tensor<2xf32>) {
  %r = pim.fill into %d {value = 0 : i64} : tensor<2xf32>
  func.return
}

// -----

// CHECK: pim.fill: its value is 128, which is no i8
func.func @main(%d: tensor<2xi8>) {
  %r = pim.fill into %d {value = 128 : i64} : tensor<2xi8>
  func.return
}

// -----

// CHECK: pim.fill: the bytes of 1 differ; use pim.broadcast
func.func @main(%d: tensor<2xi16>) {
  %r = pim.fill into %d {value = 1 : i64} : tensor<2xi16>
  func.return
}
