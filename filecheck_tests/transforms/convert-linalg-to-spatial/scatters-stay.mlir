// RUN: pimdsl-opt %s -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf32>, %m: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%m : tensor<4x4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %z = math.exp %a : f32
    linalg.yield %z : f32
  } -> tensor<4x4xf32>
  func.return %r : tensor<4x4xf32>
}
// CHECK: is not converted: an output's indexing map does more than to pick loops
