// RUN: pimdsl-opt %s --split-input-file -p spatial-plan-resources,lower-spatial-plans,spatial-fuse-computes | filecheck %s

// A loop whose steps are alike stays. Its product and its tanh become one compute, whose weights
// stand before the loop.
// CHECK-LABEL: func.func @rolled
// CHECK:       %weights = pim.constant
// CHECK:       scf.for %t =
// CHECK-NOT:     pim.constant
// CHECK:         spat.graph_compute_batch {{.*}} = %weights
// CHECK:           spat.vmm
// CHECK:           spat.tanh
// CHECK-NOT:     spat.graph_compute
// CHECK:         tensor.insert_slice {{.*}} into %ys[%t, 0]
// CHECK-NEXT:    scf.yield
func.func @rolled(%x: tensor<1x4xf32>) -> tensor<50x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c50 = arith.constant 50 : index
  %zeros = pim.constant #pim.values<[0.0]> : tensor<50x4xf32>
  %last, %all = scf.for %t = %c0 to %c50 step %c1 iter_args(%h = %x, %ys = %zeros) -> (tensor<1x4xf32>, tensor<50x4xf32>) {
    %w = pim.constant #pim.values<[0.5]> : tensor<4x4xf32>
    %sums = spat.gemm_plan %h, %w {mapping = #spat.mapping<"streamed-patch">} : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<1x4xf32>
    %next = spat.elementwise_plan tanh %sums : (tensor<1x4xf32>) -> tensor<1x4xf32>
    %more = tensor.insert_slice %next into %ys[%t, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<50x4xf32>
    scf.yield %next, %more : tensor<1x4xf32>, tensor<50x4xf32>
  }
  func.return %all : tensor<50x4xf32>
}

// -----

// Where the counter picks the weights, each step needs crossbars of its own.
// CHECK-LABEL: func.func @weights_by_step
// CHECK-NOT:   scf.for
// CHECK:       spat.vmm
// CHECK:       spat.vmm
// CHECK-NOT:   scf.for
func.func @weights_by_step(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %bank = pim.constant #pim.values<[0.5]> : tensor<2x4x4xf32>
  %y = scf.for %t = %c0 to %c2 step %c1 iter_args(%h = %x) -> (tensor<4xf32>) {
    %w = tensor.extract_slice %bank[%t, 0, 0] [1, 4, 4] [1, 1, 1] : tensor<2x4x4xf32> to tensor<4x4xf32>
    %next = spat.vmm %h, %w : (tensor<4xf32>, tensor<4x4xf32>) -> tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  func.return %y : tensor<4xf32>
}
