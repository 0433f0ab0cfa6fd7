// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %true = arith.constant true
  cf.assert %true, "holds"
  %r = linalg.add ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: func.func @main
// CHECK-NEXT: spat.add_plan

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %false = arith.constant false
  cf.assert %false, "mismatching contracting dimension"
  %r = linalg.add ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  func.return %r : tensor<4xf32>
}
// CHECK: cf.assert: this always fails; check the shapes of the inputs
// CHECK-NEXT: "mismatching contracting dimension"
