// RUN: pimdsl-opt %s -p spatial-layout-planning,spatial-plan-resources | filecheck %s

// The pool takes the wide sums, so that only a quarter of them are requantised.

func.func @main(%x: tensor<1x1x2x2xi8>) -> tensor<1x2x1x1xi8> {
  %w = pim.constant #pim.integers<[100, -50]> : tensor<2x1x1x1xi8>
  %sums = spat.conv2d_plan %x, %w : (tensor<1x1x2x2xi8>, tensor<2x1x1x1xi8>) -> tensor<1x2x2x2xi16>
  %m = pim.constant #pim.integers<[300, 500]> : tensor<1x2x1x1xi16>
  %y = spat.requantize_plan %sums, %m shift 16 low -20 high 100
      : (tensor<1x2x2x2xi16>, tensor<1x2x1x1xi16>) -> tensor<1x2x2x2xi8>
  %z = spat.pool_plan max %y kernel [2, 2] strides [2, 2]
      : (tensor<1x2x2x2xi8>) -> tensor<1x2x1x1xi8>
  func.return %z : tensor<1x2x1x1xi8>
}

// CHECK:      %sums = spat.conv2d_plan
// CHECK:      [[MOST:%.*]] = spat.pool_plan max %sums {{.*}} -> tensor<1x2x1x1xi16
// CHECK-NEXT: spat.requantize_plan [[MOST]], %m {{.*}} -> tensor<1x2x1x1xi8
