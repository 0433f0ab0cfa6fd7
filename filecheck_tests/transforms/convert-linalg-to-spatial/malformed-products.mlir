// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x0: tensor<4xf32>, %x1: tensor<2x2xf32>, %o: tensor<f32>) -> tensor<f32> {
  %r = linalg.dot ins(%x0, %x1 : tensor<4xf32>, tensor<2x2xf32>)
      outs(%o : tensor<f32>) -> tensor<f32>
  func.return %r : tensor<f32>
}
// CHECK: linalg.dot: operand #1 must have rank 1

// -----

func.func @main(%x0: tensor<4xf32>, %x1: tensor<4xf32>, %o: tensor<f32>) -> tensor<f32> {
  %r = linalg.contract ins(%x0, %x1 : tensor<4xf32>, tensor<4xf32>)
      outs(%o : tensor<f32>) -> tensor<f32>
  func.return %r : tensor<f32>
}
// CHECK: linalg.contract: needs indexing_maps

// -----

func.func @main(%x0: tensor<4xf32>, %x1: tensor<4xf32>, %o: tensor<f32>) -> tensor<f32> {
  %r = linalg.contract indexing_maps = [affine_map<(k) -> (k)>] ins(%x0, %x1 : tensor<4xf32>, tensor<4xf32>)
      outs(%o : tensor<f32>) -> tensor<f32>
  func.return %r : tensor<f32>
}
// CHECK: needs an indexing map for each of its 3 operands, not 1

// -----

func.func @main(%x0: tensor<4xf32>, %x1: tensor<4xf32>, %o: tensor<f32>) -> tensor<f32> {
  %r = linalg.contract indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k, j) -> (k)>, affine_map<(k) -> ()>] ins(%x0, %x1 : tensor<4xf32>, tensor<4xf32>)
      outs(%o : tensor<f32>) -> tensor<f32>
  func.return %r : tensor<f32>
}
// CHECK: its indexing maps must take the same loops, and no symbols

// -----

func.func @main(%x0: tensor<4xf32>, %x1: tensor<4xf32>, %o: tensor<f32>) -> tensor<f32> {
  %r = linalg.contract indexing_maps = [affine_map<(k, j) -> (k)>, affine_map<(k, j) -> (k)>, affine_map<(k, j) -> ()>] ins(%x0, %x1 : tensor<4xf32>, tensor<4xf32>)
      outs(%o : tensor<f32>) -> tensor<f32>
  func.return %r : tensor<f32>
}
// CHECK: each of its loops must run along an operand's axis
