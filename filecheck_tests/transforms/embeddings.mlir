// RUN: pimdsl-opt %s -p onnx-to-pim{to=pim} | filecheck %s --check-prefix PIM
// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s
// RUN: pimdsl-opt %s -p lower-spatial-plans,convert-spatial-to-linalg | filecheck %s --check-prefix LINALG

// Rows of 6 are cut into two bands of 3. A lane makes its index a row's number, and loads that row.
// CHECK:       pim.constant {{.*}} : tensor<2x50x3xf32>
// CHECK:       spat.at_least {{.*}}, -51
// CHECK:       spat.at_most {{.*}}, 49
// CHECK:       spat.load_rows {{.*}} : (tensor<1xf32>, tensor<50x3xf32>) -> tensor<1x3xf32>

// The number goes through the core's own area, and the table stays on the host.
// PIM:         %[[AREA:\w+]] = pim.spill_area : memref<1xf32, "host">
// PIM:         pim.memcp_dh %{{\w+}} into %[[AREA]]
// PIM-NOT:     pim.memcp_hd
// PIM:         pim.load_row %[[AREA]], {{.*}} : memref<1xf32, "host">, tensor<50x3xf32>, tensor<3xf32>

// LINALG:      arith.fptosi
// LINALG:      linalg.index 1
// LINALG-NEXT: tensor.extract {{.*}} : tensor<50x3xf32>
func.func @main(%i: tensor<2x1xf32>) -> tensor<2x6xf32> {
  %t = pim.constant #pim.values<[0.5]> : tensor<50x6xf32>
  %y = spat.embedding_plan %i, %t {mapping = #spat.mapping<"spread", replicas = 1, tile = 3>}
      : (tensor<2x1xf32>, tensor<50x6xf32>) -> tensor<2x6xf32>
  func.return %y : tensor<2x6xf32>
}
