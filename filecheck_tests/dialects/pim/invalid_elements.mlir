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
