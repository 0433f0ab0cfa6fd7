// RUN: pimdsl-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: expected 8 hex digits for each value
"test.op"() {a = #pim.values<"0x0000">} : () -> ()

// -----

// CHECK: this number is too large for a float32
"test.op"() {a = #pim.values<[1.0e39]>} : () -> ()

// -----

// CHECK: a port's sizes cannot be negative
"test.op"() {a = #pim.port<"x", [-1]>} : () -> ()

// -----

// CHECK: [1] is no permutation of 1 axes
"test.op"() {a = #pim.port<"x", [4], order [1]>} : () -> ()

// -----

// CHECK: expected a dense table with rows and columns
func.func @main(%i: index) {
  %c = pim.lookup %i in dense<[1]> : tensor<1xi32>
  func.return
}
