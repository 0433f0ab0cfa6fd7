// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p 'onnx-to-pim{cores=2}' \
// RUN:   | filecheck %s --check-prefixes=CHECK,ERRORS
// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p 'onnx-to-pim{to=graph}' \
// RUN:   | filecheck %s --check-prefixes=GRAPH,ERRORS
// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p 'onnx-to-pim{from=pim}' \
// RUN:   | filecheck %s --check-prefix=FROM
// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -t pim-asm \
// RUN:   | filecheck %s --check-prefixes=ASM,ERRORS

// CHECK: pim.target = #pim.target<"rram144", cores = 2>
// CHECK-DAG: pim.vrelu
// CHECK-DAG: pim.vtanh
// GRAPH: spat.graph_compute
// FROM: onnx.Relu: may not be in the pim stage, only up to onnx
// ASM: # core 0
// ASM: vtanh r{{[0-9]+}}
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = "onnx.Relu"(%x) : (tensor<8xf32>) -> tensor<8xf32>
  %z = spat.tanh %y : tensor<8xf32>
  func.return %z : tensor<8xf32>
}

// -----

// ERRORS: math.cos: pimdsl cannot compile math.cos
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = math.cos %x : tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

// ERRORS: a port is a static tensor of f32 or of i2 to i64, not tensor<?xf32>
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  func.return %x : tensor<?xf32>
}
