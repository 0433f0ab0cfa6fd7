// RUN: pimdsl-opt %s -p convert-linalg-to-spatial | filecheck %s

func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[[1.0, 1.0]]> : tensor<1x2xf32>
  %s = arith.constant dense<[[10.0, 100.0]]> : tensor<1x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<1x2xf32>, tensor<2x2xf32>) outs(%b : tensor<1x2xf32>) -> tensor<1x2xf32>
  %r = linalg.mul ins(%y, %s : tensor<1x2xf32>, tensor<1x2xf32>) outs(%b : tensor<1x2xf32>) -> tensor<1x2xf32>
  func.return %r : tensor<1x2xf32>
}
// CHECK: pim.values<[10.0, 100.0]>
// CHECK-NEXT: pim.values<[10.0, 200.0, 30.0, 400.0]>
// CHECK-NEXT: spat.gemm_plan
// CHECK-NEXT: func.return
