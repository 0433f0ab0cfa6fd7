// RUN: pimdsl-opt %s --split-input-file -p lower-spatial-plans | filecheck %s

// A lane transposes its matrix, and takes its 20 rows through a crossbar in bands of 4, 8 and 8.
// CHECK-LABEL: func.func @main
// CHECK:       spat.graph_compute_batch %lane = 0 to 2 groups [0, 1]
// CHECK:         spat.transpose {{.*}} tensor<6x4xf32> to tensor<4x6xf32>
// CHECK:         spat.matmul {{.*}} (tensor<3x4xf32>, tensor<4x6xf32>) -> tensor<3x6xf32>
// CHECK:         scf.for
// CHECK:           spat.matmul {{.*}} (tensor<3x8xf32>, tensor<8x6xf32>) -> tensor<3x6xf32>
// CHECK:           spat.vadd
builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_size = [8, 8]>,
                           pim.options = {rewrite_crossbars = true}} {
  func.func @main(%x: tensor<6x20xf32>, %z: tensor<6x20xf32>) -> tensor<6x6xf32> {
    %y = spat.matmul_plan %x, %z {mapping = #spat.mapping<"written", replicas = 2, tile = 6, row_block = 3>}
        : (tensor<6x20xf32>, tensor<6x20xf32>) -> tensor<6x6xf32>
    func.return %y : tensor<6x6xf32>
  }
}

// -----

// A matrix that lies by rows needs no transpose, and a softmax stays on the product's groups.
// CHECK-LABEL: func.func @main
// CHECK-NOT:   spat.transpose
// CHECK:         spat.matmul
// CHECK:       spat.graph_compute_batch %{{.*}} = 0 to 2 groups [0, 1]
// CHECK:         spat.softmax
builtin.module attributes {pim.options = {rewrite_crossbars = true}} {
  func.func @main(%x: tensor<2x8xf32>, %z: tensor<6x8xf32, #spat.layout<[1, 0]>>) -> tensor<2x6xf32> {
    %s = spat.matmul_plan %x, %z {mapping = #spat.mapping<"written", replicas = 2, tile = 6>}
        : (tensor<2x8xf32>, tensor<6x8xf32, #spat.layout<[1, 0]>>) -> tensor<2x6xf32>
    %y = spat.softmax_plan %s axis 1 {mapping = #spat.mapping<"follow-first">}
        : (tensor<2x6xf32>) -> tensor<2x6xf32>
    func.return %y : tensor<2x6xf32>
  }
}
