// RUN: pimdsl-opt %s --split-input-file -p convert-spatial-to-linalg | filecheck %s

// A compute is inlined. Its softmax, mean, dot product and clamp are loop nests.
// CHECK-LABEL: func.func @reductions
// CHECK-NOT:   spat.
// CHECK:       arith.maximumf
// CHECK:       math.exp
// CHECK:       %s = linalg.generic
// CHECK:       %mean = linalg.generic
// CHECK:       arith.divf
// CHECK:       %dot = linalg.generic
// CHECK:       arith.mulf
// CHECK:       %r = linalg.generic
// CHECK:       arith.minimumf
// CHECK:       func.return %r
func.func @reductions(%x: tensor<8xf32>) -> tensor<1xf32> {
  %y = spat.graph_compute (%v = %x : tensor<8xf32>) -> tensor<1xf32> {
    %s = spat.softmax %v : tensor<8xf32>
    %mean = spat.vavg %s : (tensor<8xf32>) -> tensor<1xf32>
    %dot = spat.vvdmul %mean, %mean : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
    %r = spat.at_most %dot, 6 : tensor<1xf32>
    spat.yield %r : tensor<1xf32>
  }
  func.return %y : tensor<1xf32>
}

// -----

// What only moves elements keeps their type.
// CHECK-LABEL: func.func @moves
// CHECK:       %wide = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, 0)>
// CHECK:       %t = linalg.transpose ins(%wide:tensor<2x3xi8>)
// CHECK-NEXT:  %[[FIRST:\w+]] = tensor.extract_slice %t[0, 0] [1, 2]
// CHECK-NEXT:  %[[LAST:\w+]] = tensor.extract_slice %t[2, 0] [1, 2]
// CHECK-NEXT:  tensor.concat dim(0) %[[LAST]], %[[FIRST]]
func.func @moves(%x: tensor<2x1xi8>) -> tensor<2x2xi8> {
  %wide = spat.broadcast %x : tensor<2x1xi8> to tensor<2x3xi8>
  %t = spat.transpose %wide [1, 0] : tensor<2x3xi8> to tensor<3x2xi8>
  %rows:3 = spat.extract_rows %t : tensor<3x2xi8> -> tensor<1x2xi8> x 3
  %y = spat.concat %rows#2, %rows#0 axis 0 : (tensor<1x2xi8>, tensor<1x2xi8>) -> tensor<2x2xi8>
  func.return %y : tensor<2x2xi8>
}

// -----

// Integers are worked on as i64.
// CHECK-LABEL: func.func @integers
// CHECK:       arith.extsi %{{\w+}} : i8 to i64
// CHECK:       arith.muli %{{\w+}}, %{{\w+}} : i64
// CHECK-NEXT:  arith.trunci %{{\w+}} : i64 to i24
func.func @integers(%x: tensor<8xi8>) -> tensor<8xi24> {
  %y = spat.vmul %x, %x : tensor<8xi8> to tensor<8xi24>
  func.return %y : tensor<8xi24>
}

// -----

// A lookup reads a constant table, and so does the loop over a blueprint's fragments.
// CHECK-LABEL: func.func @tables
// CHECK:       %at = arith.index_cast
// CHECK:       %y = scf.for
// CHECK:       tensor.extract {{.*}} : tensor<2x2xi32>
// CHECK:       tensor.extract_slice %part[%{{\w+}}] [2] [1]
// CHECK-NEXT:  tensor.insert_slice
func.func @tables(%x: tensor<8xf32>) -> tensor<4xf32> {
  %c1 = arith.constant 1 : index
  %at = pim.lookup %c1 in dense<[[0], [3]]> : tensor<2x1xi32>
  %part = tensor.extract_slice %x[%at] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %y = spat.blueprint fragment_assembly %part disjoint complete
      operand [0, 0] source [2, 0] offsets [0, 2] sizes [2, 2] : tensor<4xf32> -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

// A product on rewritten crossbars is a plain one.
// CHECK-LABEL: func.func @written
// CHECK:       linalg.matmul ins(%a, %b : tensor<2x8xf32>, tensor<8x4xf32>)
func.func @written(%a: tensor<2x8xf32>, %b: tensor<8x4xf32>) -> tensor<2x4xf32> {
  %r = spat.matmul %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  func.return %r : tensor<2x4xf32>
}
