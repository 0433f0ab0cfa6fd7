// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-shard-to-spatial,lower-spatial-collectives | filecheck %s

// CHECK: shard.send: is not supported; the shard ops that compile are all_reduce, reduce, broadcast, gather, scatter and shift
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.send %x on @grid grid_axes = [1] destination = [0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: shard.recv: is not supported
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.recv %x on @grid grid_axes = [1] source = [0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: shard.sharding: is not supported
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %s = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  func.return
}

// -----

// CHECK: shard.all_reduce: cannot reduce by bitwise_or
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.all_reduce %x on @grid grid_axes = [1] reduction = bitwise_or : tensor<6x4xf32> -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: works on static tensors of f32 or integers that are not empty, not on tensor<6x4xf64>
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.all_reduce %x on @grid grid_axes = [1] : tensor<6x4xf32> -> tensor<6x4xf64>
  func.return
}

// -----

// CHECK: shard.gather: the result has shape [6, 4], not [18, 4]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.gather %x on @grid grid_axes = [1] gather_axis = 0 root = [0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: shard.scatter: cannot split 4 into 3 equal parts
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.scatter %x on @grid grid_axes = [1] scatter_axis = 1 root = [0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: shift_axis must be one of the grid_axes
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.shift %x on @grid grid_axes = [1] shift_axis = 0 offset = 1 : tensor<6x4xf32> -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: the root needs a coordinate for each of the grid_axes
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.broadcast %x on @grid grid_axes = [1] root = [0, 0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: root [3] is outside a group of [3]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %r = shard.broadcast %x on @grid grid_axes = [1] root = [3] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  func.return %r : tensor<6x4xf32>
}

// -----

// CHECK: a function runs on one grid, not on both @grid and @other
shard.grid @grid(shape = 2x3)
shard.grid @other(shape = 6)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.all_reduce %x on @grid grid_axes = [1] : tensor<6x4xf32> -> tensor<6x4xf32>
  %i = spat.core_index on @other grid_axes = [0]
  func.return
}

// -----

// CHECK: its grid has 400 points, and the chip 144 cores; raise --cores
shard.grid @grid(shape = 20x20)
func.func @main(%x: tensor<6x4xf32>) {
  %r = shard.all_reduce %x on @grid grid_axes = [1] : tensor<6x4xf32> -> tensor<6x4xf32>
  func.return
}

// -----

// CHECK: spat.relu_plan: may not be in the channels stage
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %r = spat.relu_plan %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  func.return %r : tensor<6x4xf32>
}

// -----

// CHECK: the box of sizes [1, 4] at [6, 0] is out of the bounds [6, 4]
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %at, %n = spat.share 9 on @grid grid_axes = [1]
  %row = tensor.extract_slice %x[%at, 0] [1, 4] [1, 1] : tensor<6x4xf32> to tensor<1x4xf32>
  %r = tensor.insert_slice %row into %x[0, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<6x4xf32>
  func.return %r : tensor<6x4xf32>
}

// -----

// CHECK: points 0 and 1 of one group name different roots
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %i = spat.core_index on @grid grid_axes = [1]
  %r = shard.broadcast %x on @grid grid_axes = [1] root = [%i] : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  func.return %r : tensor<6x4xf32>
}

// -----

// CHECK: points 0 and 1 of one group do not reach it in the same iterations, so they would deadlock
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = spat.core_index on @grid grid_axes = [1]
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%v = %x) -> (tensor<6x4xf32>) {
    %s = shard.all_reduce %v on @grid grid_axes = [1] : tensor<6x4xf32> -> tensor<6x4xf32>
    scf.yield %s : tensor<6x4xf32>
  }
  func.return %r : tensor<6x4xf32>
}

// -----

// Each member reaches it once, but in an iteration of its own.
// CHECK: points 0 and 1 of one group do not reach it in the same iterations
shard.grid @grid(shape = 2x3)
func.func @main(%x: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %rank = spat.core_index on @grid grid_axes = [1]
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %x) -> (tensor<6x4xf32>) {
    %now = arith.cmpi eq, %i, %rank : index
    %next = scf.if %now -> (tensor<6x4xf32>) {
      %s = shard.all_reduce %v on @grid grid_axes = [1] : tensor<6x4xf32> -> tensor<6x4xf32>
      scf.yield %s : tensor<6x4xf32>
    } else {
      scf.yield %v : tensor<6x4xf32>
    }
    scf.yield %next : tensor<6x4xf32>
  }
  func.return %r : tensor<6x4xf32>
}

// -----

// CHECK: shard.scatter: tensor<6xf32> has no axis 1
shard.grid @grid(shape = 3)
func.func @main(%x: tensor<6xf32>) {
  %r = shard.scatter %x on @grid grid_axes = [0] scatter_axis = 1 root = [0] : (tensor<6xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: shard.shift: the result has shape [2], not [6]
shard.grid @grid(shape = 3)
func.func @main(%x: tensor<6xf32>) {
  %r = shard.shift %x on @grid grid_axes = [0] shift_axis = 0 offset = 1 : tensor<6xf32> -> tensor<2xf32>
  func.return
}
