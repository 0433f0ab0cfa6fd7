// RUN: pimdsl-opt %s --split-input-file -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf32>, %i: index) -> tensor<2xf32> {
  %y = tensor.extract_slice %x[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %r = linalg.add ins(%y, %y : tensor<2xf32>, tensor<2xf32>) outs(%y : tensor<2xf32>) -> tensor<2xf32>
  func.return %r : tensor<2xf32>
}
// CHECK: tensor.extract_slice is not converted: its box must be static

// -----

func.func @main(%x: tensor<2xf32>, %s: f32) -> tensor<4xf32> {
  %y = tensor.pad %x low[1] high[1] {
  ^bb0(%j: index):
    tensor.yield %s : f32
  } : tensor<2xf32> to tensor<4xf32>
  %r = linalg.add ins(%y, %y : tensor<4xf32>, tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: tensor.pad is not converted: it must pad with a constant
