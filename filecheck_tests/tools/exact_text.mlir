// RUN: ROUNDTRIP
// RUN: pimdsl-opt %s | xdsl-opt --print-op-generic | filecheck %s --check-prefix=STOCK

// CHECK: dense<"0x000080FF0000C07FA379EB4C"> : tensor<3xf32>
// STOCK: dense<[0xff800000, 0x7fc00000, 0x4CEB79A3]> : tensor<3xf32>
%special = arith.constant dense<[0xFF800000, 0x7FC00000, 123456792.0]> : tensor<3xf32>

// CHECK: dense<"0x000080FF000080FF"> : tensor<2xf32>
%splat = arith.constant dense<0xFF800000> : tensor<2xf32>

// CHECK: dense<"0x0000000000000080"> : tensor<2xf32>
%zeros = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>

// CHECK: {layer = "gr\C3\B6\C3\9Fe"} dense<[1.000000e+00, -2.500000e+00]> : tensor<2xf32>
%plain = arith.constant {layer = "größe"} dense<[1.0, -2.5]> : tensor<2xf32>
