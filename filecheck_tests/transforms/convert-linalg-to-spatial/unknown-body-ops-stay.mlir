// RUN: pimdsl-opt %s --split-input-file -p convert-linalg-to-spatial 2>&1 >/dev/null | filecheck %s

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %z = math.cos %a : f32
    linalg.yield %z : f32
  } -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: is not converted: its body holds math.cos

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %z = "arith.remf"(%a, %a) : (f32, f32) -> f32
    linalg.yield %z : f32
  } -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: is not converted: its body holds arith.remf

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %t = arith.cmpf oeq, %a, %a : f32
    cf.assert %t, "NaN"
    %z = math.exp %a : f32
    linalg.yield %z : f32
  } -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: is not converted: its body holds a cf.assert that may fail
