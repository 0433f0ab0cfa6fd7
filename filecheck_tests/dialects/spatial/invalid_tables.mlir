// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: spat.table_plan: takes and gives only integers
func.func @main(%x: tensor<2xi2>) {
  %r = spat.table_plan %x {table = #pim.integers<[1]>} : (tensor<2xi2>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: spat.table_plan: takes and gives only integers
func.func @main(%x: tensor<2xf32>) {
  %r = spat.table_plan %x {table = #pim.integers<[1]>} : (tensor<2xf32>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.table_plan: a table's input has at most
func.func @main(%x: tensor<2xi32>) {
  %r = spat.table_plan %x {table = #pim.integers<[1]>} : (tensor<2xi32>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.table_plan: its table needs 4 entries, not 3
func.func @main(%x: tensor<2xi2>) {
  %r = spat.table_plan %x {table = #pim.integers<[1, 2, 3]>} : (tensor<2xi2>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.table_plan: an entry of its table is 8, which is no i4
func.func @main(%x: tensor<2xi2>) {
  %r = spat.table_plan %x {table = #pim.integers<[1, 2, 3, 8]>} : (tensor<2xi2>) -> tensor<2xi4>
  func.return
}

// -----

// CHECK: spat.table: the result has shape [3], not [2]
func.func @main(%x: tensor<2xi2>, %t: tensor<4xi8>) {
  %r = spat.table %x, %t : (tensor<2xi2>, tensor<4xi8>) -> tensor<3xi8>
  func.return
}

// -----

// CHECK: spat.table: the table has shape [2, 2], not [2]
func.func @main(%x: tensor<2xi2>, %t: tensor<2x2xi8>) {
  %r = spat.table %x, %t : (tensor<2xi2>, tensor<2x2xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.table: its table needs 4 entries, not 5
func.func @main(%x: tensor<2xi2>, %t: tensor<5xi8>) {
  %r = spat.table %x, %t : (tensor<2xi2>, tensor<5xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.table: takes and gives only integers
func.func @main(%x: tensor<2xi2>, %t: tensor<4xf32>) {
  %r = spat.table %x, %t : (tensor<2xi2>, tensor<4xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: spat.table: its table and its result must have one element type, not i8 and i16
func.func @main(%x: tensor<2xi2>, %t: tensor<4xi8>) {
  %r = spat.table %x, %t : (tensor<2xi2>, tensor<4xi8>) -> tensor<2xi16>
  func.return
}
