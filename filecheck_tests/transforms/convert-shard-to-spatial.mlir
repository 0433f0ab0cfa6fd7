// RUN: pimdsl-opt %s --split-input-file -p convert-shard-to-spatial | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p convert-shard-to-spatial,convert-shard-to-spatial | filecheck %s

// Ports keep their names and gain the grid's axes. Constants stay outside, and so are shared.
// CHECK:      shard.grid @grid(shape = 2x3)
// CHECK-NEXT: func.func @main(%x: tensor<2x3x8xf32>, %unused: tensor<2x3x1xf32>) -> tensor<2x3x4xf32>
// CHECK-SAME:   #pim.port<"x", [2, 3, 8]>, #pim.port<"unused", [2, 3, 1]>
// CHECK-SAME:   #pim.port<"y", [2, 3, 4]>
// CHECK-NEXT:   %bank = pim.constant
// CHECK-NEXT:   tensor.empty() : tensor<2x3x4xf32>
// CHECK-NEXT:   spat.scheduled_compute_batch %point = 0 to 6 cores [0 to 5] (%in = %x : tensor<2x3x8xf32>) shared_outs
// CHECK-NEXT:     [[ROW:%\w+]] = affine.apply {{.*}} floordiv 3{{.*}}
// CHECK-NEXT:     [[COLUMN:%\w+]] = affine.apply {{.*}} mod 3{{.*}}
// CHECK-NEXT:     tensor.extract_slice %in{{\[}}[[ROW]], [[COLUMN]], 0] [1, 1, 8]
// CHECK-NEXT:     %i = spat.core_index on @grid grid_axes = [1]
// CHECK-NEXT:     %w = tensor.extract_slice %bank[%i, 0, 0]
// CHECK-NEXT:     %y = spat.vmm
// CHECK-NEXT:     %sum = shard.all_reduce %y on @grid grid_axes = [1]
// CHECK-NEXT:     spat.in_parallel {
// CHECK-NEXT:       spat.parallel_insert_slice %sum into %out{{\[}}[[ROW]], [[COLUMN]], 0] [1, 1, 4]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<8xf32>, %unused: tensor<1xf32>) -> tensor<4xf32> attributes {
    pim.inputs = [#pim.port<"x", [8]>, #pim.port<"unused", [1]>], pim.outputs = [#pim.port<"y", [4]>]} {
  %i = spat.core_index on @grid grid_axes = [1]
  %bank = pim.constant #pim.values<[0.5]> : tensor<3x8x4xf32>
  %w = tensor.extract_slice %bank[%i, 0, 0] [1, 8, 4] [1, 1, 1] : tensor<3x8x4xf32> to tensor<8x4xf32>
  %y = spat.vmm %x, %w : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<4xf32>
  %sum = shard.all_reduce %y on @grid grid_axes = [1] : tensor<4xf32> -> tensor<4xf32>
  func.return %sum : tensor<4xf32>
}

// -----

// Another function's grid is no concern of the entry function, and that function stays as it is.
// CHECK:      func.func @other(%x: tensor<8xi8>) -> tensor<8xi8>
// CHECK-NEXT:   shard.all_reduce
// CHECK:      func.func @main(%x: tensor<8xf32>) -> tensor<8xf32>
// CHECK-NEXT:   func.return %x
shard.grid @grid(shape = 4)
func.func @other(%x: tensor<8xi8>) -> tensor<8xi8> {
  %y = shard.all_reduce %x on @grid grid_axes = [0] reduction = bitwise_or : tensor<8xi8> -> tensor<8xi8>
  func.return %y : tensor<8xi8>
}
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  func.return %x : tensor<8xf32>
}
