// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p lower-spatial-plans | filecheck %s

// A requantisation multiplies in wider integers, and ends at the width of its result.
// CHECK-LABEL: func.func @requantize
// CHECK:       spat.vmul
// CHECK:       spat.parallel_insert_slice {{.*}} into tensor<4x2xi8>
func.func @requantize(%x: tensor<4x2xi22>) -> tensor<4x2xi8> {
  %m = pim.constant #pim.integers<[100, 77]> : tensor<1x2xi8>
  %y = spat.requantize_plan %x, %m shift 16 low -128 high 127
      {mapping = #spat.mapping<"spread", replicas = 2, tile = 4>}
      : (tensor<4x2xi22>, tensor<1x2xi8>) -> tensor<4x2xi8>
  func.return %y : tensor<4x2xi8>
}

// -----

// Each lane looks its tile up in the whole table.
// CHECK-LABEL: func.func @table
// CHECK:       %table = pim.constant #pim.integers<[4, 1, 0, 1]> : tensor<4xi4>
// CHECK:       spat.table {{.*}} : (tensor<4xi2>, tensor<4xi4>) -> tensor<4xi4>
func.func @table(%x: tensor<8xi2>) -> tensor<8xi4> {
  %y = spat.table_plan %x
      {table = #pim.integers<[4, 1, 0, 1]>, mapping = #spat.mapping<"spread", replicas = 2, tile = 4>}
      : (tensor<8xi2>) -> tensor<8xi4>
  func.return %y : tensor<8xi4>
}

// -----

// CHECK: spat.quantize_plan: it is for integer values
func.func @quantize(%x: tensor<8xf32>) -> tensor<8xf32> {
  %s = pim.constant #pim.values<[0.5]> : tensor<1xf32>
  %z = pim.constant #pim.values<[0.0]> : tensor<1xf32>
  %y = spat.quantize_plan %x, %s, %z low 0 high 255
      {mapping = #spat.mapping<"spread", replicas = 2, tile = 4>}
      : (tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}
