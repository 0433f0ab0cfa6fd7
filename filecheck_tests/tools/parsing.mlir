// RUN: pimdsl-opt %s --split-input-file --parsing-diagnostics | filecheck %s

// CHECK: parsing.mlir:4:{{.*}}: Operation spat.unknown is not registered
%a = spat.unknown %b

// -----

// CHECK: parsing.mlir:9:{{.*}}: this has more bits than an f32
%a = arith.constant dense<0x1FF800000> : tensor<2xf32>

// -----

// CHECK: dense<...> holds at most 67,108,864 elements; use pim.constant
%a = arith.constant dense<0.0> : tensor<100000x100000xf32>
