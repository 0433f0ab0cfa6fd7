// Stock xdsl-opt runs only each op's own verifier, and loads no weights.
// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p onnx-to-pim | filecheck %s

// CHECK: onnx.Softmax: has an unknown attribute 'axes'; did you mean 'axis'?
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %r = onnx.Softmax %x {axes = 0 : i64} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  func.return %r : tensor<2x2xf32>
}

// -----

// CHECK: its values are still in 'net.weights.npz'; read the IR with pimdsl-opt
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c = onnx.Constant #pim.external<"net.weights.npz", "c0", "9f86d081"> : tensor<2xf32>
  %r = onnx.Add %x, %c : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  func.return %r : tensor<2xf32>
}

// -----

// CHECK: tensor.extract_slice: needs 2 offsets
func.func @main(%a: tensor<2x2xf32>) {
  spat.graph_compute (%x = %a : tensor<2x2xf32>) {
    %r = tensor.extract_slice %x[0] [2] [1] : tensor<2x2xf32> to tensor<2xf32>
    spat.yield
  }
  func.return
}

// -----

// CHECK: tensor.extract_slice: its result needs 0 dynamic axes, as its box has
func.func @main(%a: tensor<4xf32>) {
  spat.graph_compute (%x = %a : tensor<4xf32>) {
    %r = tensor.extract_slice %x[0] [2] [1] : tensor<4xf32> to tensor<?xf32>
    spat.yield
  }
  func.return
}
