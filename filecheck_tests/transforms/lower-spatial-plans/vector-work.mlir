// RUN: pimdsl-opt %s --split-input-file -p lower-spatial-plans | filecheck %s

// A softmax: each lane takes whole vectors.
// CHECK-LABEL: func.func @softmax
// CHECK:       %[[ROW:\w+]] = tensor.extract_slice %in[%lane, 0] [1, 8]
// CHECK-NEXT:  spat.softmax %[[ROW]] : tensor<8xf32>
func.func @softmax(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %y = spat.softmax_plan %x axis 1 {mapping = #spat.mapping<"spread", replicas = 2, tile = 8>}
      : (tensor<2x8xf32>) -> tensor<2x8xf32>
  func.return %y : tensor<2x8xf32>
}

// -----

// A mean over the last axis is one instruction for each vector.
// CHECK-LABEL: func.func @mean
// CHECK:       %[[ROW:\w+]] = tensor.extract_slice %in[%lane, 0] [1, 8]
// CHECK-NEXT:  spat.vavg %[[ROW]]
func.func @mean(%x: tensor<2x8xf32>) -> tensor<2x1xf32> {
  %y = spat.reduce_plan mean %x axes [1] {mapping = #spat.mapping<"spread", replicas = 2, tile = 8>}
      : (tensor<2x8xf32>) -> tensor<2x1xf32>
  func.return %y : tensor<2x1xf32>
}

// -----

// A product of two run-time values cannot use crossbars, so it is a dot product for each element.
// CHECK-LABEL: func.func @matmul
// CHECK:       spat.graph_compute_batch %lane = 0 to 4 groups [0, 0, 1, 1]
// CHECK:       scf.for
// CHECK:       spat.vvdmul {{.*}} : (tensor<4xf32>, tensor<4xf32>) -> tensor<1xf32>
func.func @matmul(%a: tensor<1x2x4xf32>, %b: tensor<1x3x4xf32>) -> tensor<1x2x3xf32> {
  %y = spat.matmul_plan %a, %b {mapping = #spat.mapping<"spread", replicas = 2, tile = 8>}
      : (tensor<1x2x4xf32>, tensor<1x3x4xf32>) -> tensor<1x2x3xf32>
  func.return %y : tensor<1x2x3xf32>
}

// -----

// Plans that only rearrange become views, and a blueprint that only describes its operand goes.
// CHECK-LABEL: func.func @views
// CHECK-NOT:   spat.
// CHECK:       %padded = tensor.pad %x low[0, 1] high[0, 1]
// CHECK:       %y = tensor.collapse_shape %padded
// CHECK-NEXT:  func.return %y
func.func @views(%x: tensor<2x3xf32>) -> tensor<10xf32> {
  %rows = spat.blueprint view %x disjoint complete
      operand [0, 0] source [0, 3] offsets [0, 1] [0, 0] sizes [1, 1] [3, 3]
      : tensor<2x3xf32> -> tensor<2x3xf32>
  %padded = spat.pad_plan %rows low [0, 1] high [0, 1] value 0.5 : (tensor<2x3xf32>) -> tensor<2x5xf32>
  %y = spat.reshape_plan %padded : (tensor<2x5xf32>) -> tensor<10xf32>
  func.return %y : tensor<10xf32>
}
