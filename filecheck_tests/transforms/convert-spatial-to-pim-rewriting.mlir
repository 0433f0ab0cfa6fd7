// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p convert-spatial-to-pim | filecheck %s

// A product borrows a group for as long as it runs.
// CHECK: pim.xdef %cm1, %c8, %c4
// CHECK: pim.xwr %z, %cm1, %c0, %c8 : tensor<8x4xf32>
// CHECK: scf.for
// CHECK: pim.xmul {{.*}} [%cm1] : tensor<8xf32>, tensor<4xf32>
// CHECK: pim.xdef %cm1, %c0, %c0
func.func @main(%x: tensor<2x8xf32>, %z: tensor<8x4xf32>) -> tensor<2x4xf32> {
  %y = spat.scheduled_compute cores [0] (%a = %x : tensor<2x8xf32>, %b = %z : tensor<8x4xf32>)
      -> tensor<2x4xf32> {
    %r = spat.matmul %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
    spat.yield %r : tensor<2x4xf32>
  }
  func.return %y : tensor<2x4xf32>
}

// -----

// Rows of a constant are loaded, and then written.
// CHECK: pim.xdef %g, %c1, %c4
// CHECK: %[[ROW:.*]] = pim.memcp_hd %row
// CHECK: pim.xwr %[[ROW]], %g, %c0{{.*}}, %c1
// CHECK: pim.xmul %x into {{.*}} [%g] {relu}
func.func @main(%x: tensor<1xf32>) -> tensor<4xf32> {
  %m = pim.constant #pim.values<[0.5]> : tensor<8xf32>
  %y = spat.scheduled_compute cores [0] (%v = %x : tensor<1xf32>, %w = %m : tensor<8xf32>)
      -> tensor<4xf32> {
    %g = arith.constant 7 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    spat.define_group %g, %c1, %c4
    %row = tensor.extract_slice %w[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
    spat.write_rows %row, %g, %c0, %c1 : tensor<4xf32>
    %r = spat.group_vmm %v, %g relu : tensor<1xf32> to tensor<4xf32>
    spat.yield %r : tensor<4xf32>
  }
  func.return %y : tensor<4xf32>
}
