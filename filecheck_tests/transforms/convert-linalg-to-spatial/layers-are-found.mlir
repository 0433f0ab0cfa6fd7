// RUN: pimdsl-opt %s --split-input-file -p convert-linalg-to-spatial | filecheck %s

// A sum that is divided by the number of its terms is a mean.
// CHECK-LABEL: func.func @mean
// CHECK:       spat.reduce_plan mean %x axes [1]
// CHECK-NOT:   mul
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#each = affine_map<(i) -> (i)>
!m = tensor<2x4xf32>
!v = tensor<2xf32>
func.func @mean(%x: !m) -> !v {
  %ev = tensor.empty() : !v
  %zeros_value = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zeros_value : f32) outs(%ev : !v) -> !v
  %sum = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%zeros : !v) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.addf %a, %o : f32
    linalg.yield %r : f32
  } -> !v
  %count = arith.constant 4.0 : f32
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%sum : !v) outs(%ev : !v) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.divf %a, %count : f32
    linalg.yield %r : f32
  } -> !v
  func.return %y : !v
}

// -----

// The four loop nests of a softmax are one plan.
// CHECK-LABEL: func.func @softmax
// CHECK-NEXT:  spat.softmax_plan %x axis 1
// CHECK-NEXT:  func.return
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!m = tensor<2x4xf32>
!v = tensor<2xf32>
func.func @softmax(%x: !m) -> !m {
  %ev = tensor.empty() : !v
  %em = tensor.empty() : !m
  %least_value = arith.constant 0xFF800000 : f32
  %least = linalg.fill ins(%least_value : f32) outs(%ev : !v) -> !v
  %zeros_value = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zeros_value : f32) outs(%ev : !v) -> !v
  %top = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%least : !v) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.maximumf %a, %o : f32
    linalg.yield %r : f32
  } -> !v
  %powers = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %top : !m, !v) outs(%em : !m) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %d = arith.subf %a, %b : f32
    %r = math.exp %d : f32
    linalg.yield %r : f32
  } -> !m
  %sum = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%powers : !m) outs(%zeros : !v) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.addf %a, %o : f32
    linalg.yield %r : f32
  } -> !v
  %y = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%powers, %sum : !m, !v) outs(%em : !m) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %r = arith.divf %a, %b : f32
    linalg.yield %r : f32
  } -> !m
  func.return %y : !m
}

// -----

// A shift, a scale and another shift are one product and one sum.
// CHECK-LABEL: func.func @batch_norm
// CHECK:       spat.elementwise_plan mul %x
// CHECK-NEXT:  pim.constant #pim.values<[2.0, 6.0, 12.0, 20.0]>
// CHECK-NEXT:  %y = spat.add_plan
// CHECK-NEXT:  func.return %y
#all = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>
!m = tensor<2x4xf32>
func.func @batch_norm(%x: !m) -> !m {
  %em = tensor.empty() : !m
  %c = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %centred = linalg.generic {indexing_maps = [#all, #column, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %c : !m, tensor<4xf32>) outs(%em : !m) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %r = arith.addf %a, %b : f32
    linalg.yield %r : f32
  } -> !m
  %scaled = linalg.generic {indexing_maps = [#all, #column, #all], iterator_types = ["parallel", "parallel"]}
      ins(%centred, %c : !m, tensor<4xf32>) outs(%em : !m) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %r = arith.mulf %a, %b : f32
    linalg.yield %r : f32
  } -> !m
  %y = linalg.generic {indexing_maps = [#all, #column, #all], iterator_types = ["parallel", "parallel"]}
      ins(%scaled, %c : !m, tensor<4xf32>) outs(%em : !m) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %r = arith.addf %a, %b : f32
    linalg.yield %r : f32
  } -> !m
  func.return %y : !m
}
