// RUN: pimdsl-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: parsing.mlir:4:{{.*}}: Operation spat.unknown is not registered
%a = spat.unknown %b

// -----

// CHECK: parsing.mlir:9:{{.*}}: this has more bits than an f32
%a = arith.constant dense<0x1FF800000> : tensor<2xf32>

// -----

// CHECK: dense<...> holds at most 67,108,864 elements; use pim.constant
%a = arith.constant dense<0.0> : tensor<100000x100000xf32>

// -----

// CHECK: xDSL has only part of the shard dialect, and no shard.all_gather; write spat.all_gather
shard.grid @grid(shape = 5)
func.func @main(%x: tensor<6xf32>) {
  %r = shard.all_gather %x on @grid grid_axes = [0] gather_axis = 0 : tensor<6xf32> -> tensor<30xf32>
  func.return
}

// -----

// CHECK: and no shard.all_to_all; docs/collectives.md lists what compiles
func.func @main(%x: tensor<6xf32>) {
  %r = shard.all_to_all %x on @grid split_axis = 0 concat_axis = 0 : tensor<6xf32> -> tensor<6xf32>
  func.return
}
