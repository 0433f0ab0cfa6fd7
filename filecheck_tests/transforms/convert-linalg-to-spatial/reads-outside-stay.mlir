// RUN: pimdsl-opt %s -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %i = arith.constant 4 : index
    %j = linalg.index 0 : index
    %k = arith.addi %i, %j : index
    %z = tensor.extract %x[%k] : tensor<4xf32>
    linalg.yield %z : f32
  } -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: is not converted: it reads outside a tensor
