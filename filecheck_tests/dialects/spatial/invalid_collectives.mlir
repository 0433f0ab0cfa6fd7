// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the module has no shard.grid @grid
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.all_gather %x on @grid grid_axes = [1] gather_axis = 1 : tensor<6x4xf32> -> tensor<6x12xf32>
  func.return
}

// -----

// CHECK: a grid needs static sizes, and from 1 to 4,194,304 points
shard.grid @grid(shape = 2x?)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.all_gather %x on @grid grid_axes = [1] gather_axis = 1 : tensor<6x4xf32> -> tensor<6x12xf32>
  func.return
}

// -----

// CHECK: grid_axes must be distinct and from 0 to 1, not [2]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %i = spat.core_index on @grid grid_axes = [2]
  func.return
}

// -----

// CHECK: grid_axes must be distinct and from 0 to 1, not [1, 1]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %a, %b = spat.neighbors on @grid grid_axes = [1, 1]
  func.return
}

// -----

// CHECK: a compute around it must be scheduled, with a lane for each of the 6 points
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  spat.scheduled_compute cores [0] {
    %i = spat.core_index on @grid grid_axes = [1]
    spat.yield
  }
  func.return
}

// -----

// CHECK: works on static tensors of f32 or integers that are not empty, not on tensor<?xf32>
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<?xf32>) {
  %r = spat.all_gather %x on @grid grid_axes = [1] gather_axis = 0 : tensor<?xf32> -> tensor<?xf32>
  func.return
}

// -----

// CHECK: tensor<6x4xf32> has no axis 2
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.all_gather %x on @grid grid_axes = [1] gather_axis = 2 : tensor<6x4xf32> -> tensor<6x12xf32>
  func.return
}

// -----

// CHECK: the result has shape [6, 8], not [6, 12]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.all_gather %x on @grid grid_axes = [1] gather_axis = 1 : tensor<6x4xf32> -> tensor<6x8xf32>
  func.return
}

// -----

// CHECK: cannot split 4 into 3 equal parts
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.reduce_scatter %x on @grid grid_axes = [1] scatter_axis = 1 : tensor<6x4xf32> -> tensor<6x1xf32>
  func.return
}

// -----

// CHECK: the result has shape [3, 4], not [2, 4]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.reduce_scatter %x on @grid grid_axes = [1] scatter_axis = 0 : tensor<6x4xf32> -> tensor<3x4xf32>
  func.return
}

// -----

// CHECK: cannot reduce by average; use sum, product, min, max
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.reduce_scatter %x on @grid grid_axes = [1] reduction = average scatter_axis = 0 : tensor<6x4xf32> -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: the result has shape [4, 4], not [6, 4]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.update_halo %x on @grid grid_axes = [1] halo_axis = 0 halo_sizes = [1, 1] : tensor<6x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: needs two halo_sizes, neither negative
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.update_halo %x on @grid grid_axes = [1] halo_axis = 0 halo_sizes = [1, -1] : tensor<6x4xf32> -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: axis 1 has size 4, but the halos and the data for them take 5
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = spat.update_halo %x on @grid grid_axes = [1] halo_axis = 1 halo_sizes = [2, 1] : tensor<6x4xf32> -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: -1 is not the size of a dimension
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %at, %n = spat.share -1 on @grid grid_axes = [1]
  func.return
}

// -----

// CHECK: needs an offset for each of the 3 ranks
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %at, %n = spat.share 9 on @grid grid_axes = [1] offsets = [0, 4]
  func.return
}

// -----

// CHECK: offsets must start at 0, never fall, and be at most 9
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %at, %n = spat.share 9 on @grid grid_axes = [1] offsets = [0, 4, 10]
  func.return
}

// -----

// CHECK: spat.update_halo: tensor<6xf32> has no axis 1
shard.grid @grid(shape = 3)
func.func @main(%x: tensor<6xf32>) {
  %r = spat.update_halo %x on @grid grid_axes = [0] halo_axis = 1 halo_sizes = [1, 1] : tensor<6xf32> -> tensor<6xf32>
  func.return
}
