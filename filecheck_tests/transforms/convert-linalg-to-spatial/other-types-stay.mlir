// RUN: pimdsl-opt %s --split-input-file -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf64>) -> tensor<4xf64> {
  %r = linalg.add ins(%x, %x : tensor<4xf64>, tensor<4xf64>) outs(%x : tensor<4xf64>) -> tensor<4xf64>
  func.return %r : tensor<4xf64>
}
// CHECK: linalg.add is not converted: tensor<4xf64> is no static tensor of f32

// -----

func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.add ins(%x, %x : tensor<?xf32>, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  func.return %r : tensor<?xf32>
}
// CHECK: linalg.add is not converted: tensor<?xf32> is no static tensor of f32

// -----

func.func @main(%x: tensor<4xf32>, %m: memref<4xf32>) -> tensor<4xf32> {
  linalg.add ins(%m, %m : memref<4xf32>, memref<4xf32>) outs(%m : memref<4xf32>)
  %r = linalg.add ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: linalg.add is not converted: it works on memrefs, not on tensors

// -----

func.func @main(%x: tensor<4xf32>, %s: f32) -> tensor<4xf32> {
  %r = linalg.fill ins(%s : f32) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: linalg.fill is not converted: a scalar operand must be a constant
