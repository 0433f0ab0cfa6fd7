// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p 'onnx-to-pim{to=onnx}' | filecheck %s

// CHECK: pim.target must be a target, such as #pim.target<"rram144">
builtin.module attributes {pim.target = "rram144"} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: pim.options must be a dictionary
builtin.module attributes {pim.options = "fast"} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: pim.options has no option 'goal'; it has objective
builtin.module attributes {pim.options = {goal = "latency"}} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: pim.options: objective must be of type str
builtin.module attributes {pim.options = {objective = 1}} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: unknown objective 'area'; use one of latency, throughput, energy
builtin.module attributes {pim.options = {objective = "area"}} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: conv-im2col-max-elements must be at least 1
builtin.module attributes {pim.options = {conv_im2col_max_elements = 0}} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: the module has 2 functions that could be the entry
func.func @a() {
  func.return
}
func.func @b() {
  func.return
}

// -----

// CHECK: the entry function must be a single block
func.func @main() {
  cf.br ^next
^next:
  func.return
}

// -----

// CHECK: pim.inputs must be a list of #pim.port
func.func @main(%x: tensor<2xf32>) attributes {pim.inputs = ["x"]} {
  func.return
}

// -----

// CHECK: pim.inputs and pim.outputs do not match its arguments and results
func.func @main(%x: tensor<2xf32>) attributes {pim.inputs = [#pim.port<"x", [3]>]} {
  func.return
}

// -----

// CHECK: unknown values 'analog'; use
builtin.module attributes {pim.options = {values = "analog"}} {
  func.func @main() {
    func.return
  }
}
