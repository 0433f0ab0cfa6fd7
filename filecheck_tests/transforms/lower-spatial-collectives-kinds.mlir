// RUN: pimdsl-opt %s --split-input-file -p convert-shard-to-spatial,lower-spatial-collectives | filecheck %s

// A broadcast: each core but the root receives from its parent, and then serves its children.
// CHECK-LABEL: spat.scheduled_compute_batch
// CHECK:       scf.if
// CHECK:       spat.channel_receive
// CHECK:       scf.for
// CHECK:       spat.channel_send
shard.grid @grid(shape = 2)
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = shard.broadcast %x on @grid grid_axes = [0] root = [1]
      : (tensor<4xf32>) -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

// A reduction goes up the same tree, and leaves zeros on all cores but the root.
// CHECK-LABEL: spat.scheduled_compute_batch
// CHECK:       scf.for
// CHECK:       spat.channel_receive
// CHECK-NEXT:  spat.vmax
// CHECK:       spat.channel_send
// CHECK:       tensor.splat
shard.grid @grid(shape = 2)
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = shard.reduce %x on @grid grid_axes = [0] reduction = max root = [0]
      : (tensor<4xf32>) -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

// A gather: the others send, and the root receives each part into its place.
// CHECK-LABEL: spat.scheduled_compute_batch
// CHECK:       spat.channel_send
// CHECK:       } else {
// CHECK:       spat.channel_receive
// CHECK:       tensor.insert_slice
shard.grid @grid(shape = 2)
func.func @main(%x: tensor<2xf32>) -> tensor<4xf32> {
  %y = shard.gather %x on @grid grid_axes = [0] gather_axis = 0 root = [0]
      : (tensor<2xf32>) -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

// A scatter is the reverse.
// CHECK-LABEL: spat.scheduled_compute_batch
// CHECK:       spat.channel_receive
// CHECK:       } else {
// CHECK:       spat.channel_send
shard.grid @grid(shape = 2)
func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %y = shard.scatter %x on @grid grid_axes = [0] scatter_axis = 0 root = [0]
      : (tensor<4xf32>) -> tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----

// A shift: half of the cores send first, so that none waits for ever.
// CHECK-LABEL: spat.scheduled_compute_batch
// CHECK:       scf.if
// CHECK:       spat.channel_send
// CHECK:       spat.channel_receive
// CHECK:       scf.if
// CHECK:       spat.channel_send
shard.grid @grid(shape = 2)
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = shard.shift %x on @grid grid_axes = [0] shift_axis = 0 offset = 1 rotate
      : tensor<4xf32> -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

// A reduce-scatter passes partial sums round the ring.
// CHECK-LABEL: spat.scheduled_compute_batch
// CHECK:       spat.channel_send
// CHECK:       spat.channel_receive
// CHECK:       spat.vadd
shard.grid @grid(shape = 2)
func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %y = spat.reduce_scatter %x on @grid grid_axes = [0] scatter_axis = 0
      : tensor<4xf32> -> tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// -----

// A halo is a shift of the border in each direction.
// CHECK-LABEL: spat.scheduled_compute_batch
// CHECK:       spat.channel_send
// CHECK:       spat.channel_receive
// CHECK:       tensor.insert_slice
// CHECK:       spat.channel_receive
// CHECK:       spat.channel_send
// CHECK:       tensor.insert_slice
shard.grid @grid(shape = 2)
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = spat.update_halo %x on @grid grid_axes = [0] halo_axis = 0 halo_sizes = [1, 1]
      : tensor<4xf32> -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}
