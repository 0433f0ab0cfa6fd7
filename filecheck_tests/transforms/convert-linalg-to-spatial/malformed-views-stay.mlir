// RUN: pimdsl-opt %s --split-input-file --disable-verify -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %y = tensor.extract_slice %x[3] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %r = linalg.add ins(%y, %y : tensor<2xf32>, tensor<2xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
  func.return %r : tensor<2xf32>
}
// CHECK: tensor.extract_slice is not converted: it is out of bounds

// -----

func.func @main(%x: tensor<2xf32>, %i: index, %s: f32) -> tensor<4xf32> {
  %y = tensor.pad %x low[%i] high[1] {
  ^bb0(%j: index):
    tensor.yield %s : f32
  } : tensor<2xf32> to tensor<4xf32>
  %r = linalg.add ins(%y, %y : tensor<4xf32>, tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: tensor.pad is not converted: its pads must be static, and not negative

// -----

func.func @main(%x: tensor<4xf32>, %s: tensor<1xi64>) -> tensor<2xf32> {
  %y = tensor.reshape %x(%s) : (tensor<4xf32>, tensor<1xi64>) -> tensor<2xf32>
  %r = linalg.add ins(%y, %y : tensor<2xf32>, tensor<2xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
  func.return %r : tensor<2xf32>
}
// CHECK: tensor.reshape is not converted: it changes the number of elements
