// RUN: pimdsl-opt %s --split-input-file -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %t = arith.cmpf uno, %a, %b : f32
    %e = math.exp %a : f32
    %z = arith.select %t, %e, %b : f32
    linalg.yield %z : f32
  } -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: is not converted: it compares by uno

// -----

func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>, %m: tensor<4xi1>) -> tensor<4xi1> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x, %y : tensor<4xf32>, tensor<4xf32>) outs(%m : tensor<4xi1>) {
  ^bb0(%a: f32, %b: f32, %c: i1):
    %t = arith.cmpf ogt, %a, %b : f32
    linalg.yield %t : i1
  } -> tensor<4xi1>
  func.return %r : tensor<4xi1>
}
// CHECK: is not converted: tensor<4xi1> is no static tensor of f32
