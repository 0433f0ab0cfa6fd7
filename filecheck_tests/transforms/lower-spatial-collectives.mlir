// RUN: pimdsl-opt %s --split-input-file -p convert-shard-to-spatial,lower-spatial-collectives | filecheck %s
// RUN: xdsl-opt %s --split-input-file -p canonicalize,cse,convert-shard-to-spatial,canonicalize,cse,dce,lower-spatial-collectives,canonicalize,cse,dce,onnx-to-pim | filecheck %s --check-prefix=MIXED
// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p lower-spatial-collectives | filecheck %s --check-prefix=EARLY

// MIXED-COUNT-3: pim.core_batch
// EARLY: shard.all_reduce: stands in no batch; run convert-shard-to-spatial first

// A tree: each core adds its children's sums, hands that up, and hands the total down.
// CHECK-NOT:  shard.
// CHECK:      spat.scheduled_compute_batch
// CHECK:      [[PARENT:%\w+]], [[CHILDREN:%\w+]] = pim.lookup {{.*}}[0, 3], [0, 0], [0, 1], [2, 0], [0, 0]
// CHECK-NEXT: [[SUM:%\w+]] = scf.for {{.*}} to [[CHILDREN]]
// CHECK:        spat.channel_receive
// CHECK-NEXT:   spat.vadd
// CHECK:      scf.if
// CHECK:        spat.channel_send [[SUM]] to
// CHECK:      [[TOTAL:%\w+]] = scf.if
// CHECK:        spat.channel_receive
// CHECK:      } else {
// CHECK-NEXT:   scf.yield [[SUM]]
// CHECK:      scf.for {{.*}} to [[CHILDREN]]
// CHECK:        spat.channel_send [[TOTAL]] to
shard.grid @grid(shape = 5)
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = shard.all_reduce %x on @grid grid_axes = [0] : tensor<8xf32> -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

// A ring: even ranks send before they receive, and odd ones after.
// CHECK:      spat.scheduled_compute_batch
// CHECK:      scf.for
// CHECK-NEXT:   pim.lookup %point in {{.*}}[1, 0], [0, 1], [1, 0]
// CHECK:        scf.if
// CHECK:          spat.channel_send
// CHECK:        %received = spat.channel_receive
// CHECK:        scf.if
// CHECK:          spat.channel_send
// CHECK:        tensor.insert_slice %received
shard.grid @grid(shape = 3)
func.func @main(%x: tensor<2xf32>) -> tensor<6xf32> {
  %y = spat.all_gather %x on @grid grid_axes = [0] gather_axis = 0 : tensor<2xf32> -> tensor<6xf32>
  func.return %y : tensor<6xf32>
}

// -----

// A query becomes a table, and a group of one needs no transfer.
// CHECK:      spat.scheduled_compute_batch
// CHECK:      %at = pim.lookup %point in dense<{{\[}}[0], [3], [6], [8]]>
// CHECK-NEXT: tensor.extract_slice {{.*}}[%at]
// CHECK-NEXT: spat.in_parallel
shard.grid @grid(shape = 4x1)
func.func @main(%x: tensor<10xf32>) -> tensor<2xf32> {
  %at, %size = spat.share 10 on @grid grid_axes = [0]
  %part = tensor.extract_slice %x[%at] [2] [1] : tensor<10xf32> to tensor<2xf32>
  %y = shard.all_reduce %part on @grid grid_axes = [1] : tensor<2xf32> -> tensor<2xf32>
  func.return %y : tensor<2xf32>
}
