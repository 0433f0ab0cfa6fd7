// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: onnx.Gemm: has an unknown attribute 'transb'; did you mean 'transB'?
func.func @main(%x: tensor<1x2xf32>, %y: tensor<3x2xf32>) {
  %r = onnx.Gemm %x, %y {transb = 1} : (tensor<1x2xf32>, tensor<3x2xf32>) -> tensor<1x3xf32>
  func.return
}

// -----

// CHECK: spat.relu_plan: has an unknown attribute 'maping'; did you mean 'mapping'?
func.func @main(%x: tensor<2xf32>) {
  %r = spat.relu_plan %x {maping = #spat.mapping<"spread">} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: pim.zero: has an unknown attribute 'colour'; it takes layer
func.func @main(%m: memref<2xf32, "local">) {
  pim.zero into %m {colour = "red"} : memref<2xf32, "local">
  func.return
}

// -----

// CHECK: spat.graph_compute: placement is part of the op's own syntax
func.func @main() {
  spat.graph_compute attributes {placement = array<i64: 3>} {
    spat.yield
  }
  func.return
}

// -----

// CHECK: onnx.Relu: its layer must be a string
func.func @main(%x: tensor<2xf32>) {
  %r = onnx.Relu %x {layer = 3} : (tensor<2xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: builtin.module: has an unknown attribute 'pim.traget'; did you mean 'pim.target'?
builtin.module attributes {pim.traget = #pim.target<"mesh64">} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: builtin.module: has an unknown attribute 'target'; did you mean 'pim.target'?
builtin.module attributes {target = #pim.target<"mesh64">} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: func.func: has an unknown attribute 'pim.entyr'; did you mean 'pim.entry'?
func.func @main() attributes {pim.entyr} {
  func.return
}

// -----

// CHECK: func.func: pim.options has no effect here; put it on the builtin.module
func.func @main() attributes {pim.options = {objective = "throughput"}} {
  func.return
}

// -----

// CHECK: pim.layers must be a list of dictionaries of strings and numbers
func.func @main() attributes {pim.layers = "conv"} {
  func.return
}

// -----

// CHECK: pim.layers must be a list of dictionaries of strings and numbers
func.func @main() attributes {pim.layers = [{name = [1]}]} {
  func.return
}

// -----

// Another dialect's attributes are its own business.
// CHECK: spat.relu %x {acme.note = 1 : i64, layer = "relu"}
func.func @main(%x: tensor<2xf32>) {
  %r = spat.relu %x {acme.note = 1, layer = "relu"} : tensor<2xf32>
  func.return
}
