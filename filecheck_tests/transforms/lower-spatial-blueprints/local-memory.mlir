// RUN: pimdsl-opt %s --split-input-file -p lower-spatial-blueprints | filecheck %s

// Chunks: three fragments that touch on both sides are one copy. Partial coverage starts from zeros.
// CHECK-LABEL: func.func @main
// CHECK:       %[[ZEROS:\w+]] = tensor.splat
// CHECK-NEXT:  %[[CHUNK:\w+]] = tensor.extract_slice %v[1] [6] [1]
// CHECK-NEXT:  %whole = tensor.insert_slice %[[CHUNK]] into %[[ZEROS]][5] [6] [1]
// CHECK-NEXT:  spat.yield %whole
func.func @main(%x: tensor<8xf32>) -> tensor<12xf32> {
  %y = spat.graph_compute (%v = %x : tensor<8xf32>) -> tensor<12xf32> {
    %whole = spat.blueprint fragment_assembly %v disjoint partial
        operand [0, 0, 0] source [1, 3, 4] offsets [5, 7, 8] sizes [2, 1, 3]
        : tensor<8xf32> -> tensor<12xf32>
    spat.yield %whole : tensor<12xf32>
  }
  func.return %y : tensor<12xf32>
}

// -----

// A run: a box of three rows is three chunks with constant steps, and so one loop.
// CHECK-LABEL: func.func @main
// CHECK:       scf.for %[[I:\w+]] = %c0 to %c3
// CHECK-NEXT:    %[[FROM:\w+]] = affine.apply affine_map<(d0) -> (((d0 * 8) + 5))> (%[[I]])
// CHECK-NEXT:    tensor.extract_slice %{{\w+}}[%[[FROM]]] [2] [1]
// CHECK-NEXT:    %[[TO:\w+]] = affine.apply affine_map<(d0) -> ((d0 * 2))> (%[[I]])
// CHECK-NEXT:    tensor.insert_slice %{{\w+}} into %{{\w+}}[%[[TO]]] [2] [1]
// CHECK-NEXT:    scf.yield
func.func @main(%x: tensor<3x8xf32>) -> tensor<3x2xf32> {
  %y = spat.graph_compute (%v = %x : tensor<3x8xf32>) -> tensor<3x2xf32> {
    %whole = spat.blueprint fragment_assembly %v disjoint complete
        operand [0] source [5] offsets [0] [0] sizes [3] [2]
        : tensor<3x8xf32> -> tensor<3x2xf32>
    spat.yield %whole : tensor<3x2xf32>
  }
  func.return %y : tensor<3x2xf32>
}

// -----

// A family: two runs of three chunks differ only by an offset, and so are one loop nest.
// CHECK-LABEL: func.func @main
// CHECK:       scf.for %[[OUTER:\w+]] = %c0 to %c2
// CHECK-NEXT:    scf.for %[[I:\w+]] = %c0 to %c3
// CHECK-NEXT:      %[[FROM:\w+]] = affine.apply {{.*}}((d0 * 2) + (d1 * 4)))> (%[[OUTER]], %[[I]])
// CHECK-NEXT:      tensor.extract_slice %v[%[[FROM]]] [2] [1]
// CHECK-NEXT:      %[[TO:\w+]] = affine.apply {{.*}}((d0 * 6) + (d1 * 2)))> (%[[OUTER]], %[[I]])
// CHECK-NEXT:      tensor.insert_slice %{{\w+}} into %{{\w+}}[%[[TO]]] [2] [1]
// CHECK-NOT:   scf.for
func.func @main(%x: tensor<12xf32>) -> tensor<12xf32> {
  %y = spat.graph_compute (%v = %x : tensor<12xf32>) -> tensor<12xf32> {
    %whole = spat.blueprint fragment_assembly %v disjoint complete
        operand [0 x 6] source [0, 4, 8, 2, 6, 10] offsets [0 to 10 by 2] sizes [2 x 6]
        : tensor<12xf32> -> tensor<12xf32>
    spat.yield %whole : tensor<12xf32>
  }
  func.return %y : tensor<12xf32>
}

// -----

// Families that have nothing in common are the rows of a table.
// CHECK-LABEL: func.func @main
// CHECK:       scf.for %[[ROW:\w+]] = %c0 to %c3
// CHECK-NEXT:    %[[TO:\w+]], %[[FROM:\w+]], %[[SIZE:\w+]] = pim.lookup %[[ROW]] in dense<{{\[}}[0, 9, 3], [3, 0, 1], [4, 3, 4]]>
// CHECK-NEXT:    tensor.extract_slice %v[%[[FROM]]] [%[[SIZE]]] [1]
// CHECK-NEXT:    tensor.insert_slice %{{\w+}} into %{{\w+}}[%[[TO]]] [%[[SIZE]]] [1]
func.func @main(%x: tensor<12xf32>) -> tensor<8xf32> {
  %y = spat.graph_compute (%v = %x : tensor<12xf32>) -> tensor<8xf32> {
    %whole = spat.blueprint fragment_assembly %v disjoint complete
        operand [0 x 3] source [9, 0, 3] offsets [0, 3, 4] sizes [3, 1, 4]
        : tensor<12xf32> -> tensor<8xf32>
    spat.yield %whole : tensor<8xf32>
  }
  func.return %y : tensor<8xf32>
}
