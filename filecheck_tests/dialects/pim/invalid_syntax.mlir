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

// -----

// CHECK: chip field 'cores' is given twice
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2, cores = 4>} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: each value takes 1, 2, 4 or 8 bytes
func.func @main() {
  %c = pim.constant #pim.integers<3, "0x000000"> : tensor<1xi32>
  func.return
}

// -----

// CHECK: a port's dtype is one of
func.func @main(%x: tensor<2xi8>) attributes {pim.inputs = [#pim.port<"x", [2], dtype complex64>]} {
  func.return
}

// -----

// CHECK: port 'x': its scale cannot be 0
func.func @main(%x: tensor<2xi8>) attributes {pim.inputs = [#pim.port<"x", [2], scale 0 zero_point 0>]} {
  func.return
}

// -----

// CHECK: a port's limit must be positive
"test.op"() {a = #pim.port<"x", [4], dtype int64, limit 0>} : () -> ()
