// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: fills only integers; use pim.zero or pim.broadcast
%d = tensor.empty() : tensor<8xf32>
%r = pim.fill into %d {value = 1 : i64} : tensor<8xf32>

// -----

// CHECK: its value is 128, which is no i8
%d = tensor.empty() : tensor<8xi8>
%r = pim.fill into %d {value = 128 : i64} : tensor<8xi8>

// -----

// CHECK: the bytes of 5 differ; use pim.broadcast
%d = tensor.empty() : tensor<8xi16>
%r = pim.fill into %d {value = 5 : i64} : tensor<8xi16>
