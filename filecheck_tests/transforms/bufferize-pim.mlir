// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p bufferize-pim | filecheck %s

// A chain of ops works in one buffer.
// CHECK-LABEL: func.func @in_place(%x: memref<8xf32, "host">)
// CHECK:       pim.memcp_hd %x into %[[A:\w+]] [
// CHECK-NEXT:  pim.vrelu %[[A]] into %[[A]] :
// CHECK-NEXT:  pim.vtanh %[[A]] into %[[A]] :
// CHECK-NEXT:  pim.send %[[A]] to
func.func @in_place(%x: tensor<8xf32>) {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %e = tensor.empty() : tensor<8xf32>
    %a = pim.vrelu %x into %e : tensor<8xf32>
    %b = pim.vtanh %a into %e : tensor<8xf32>
    pim.send %b to %c1 : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// A later read forbids that, and parts the two users of one empty tensor.
// CHECK-LABEL: func.func @later_read
// CHECK:       pim.receive into %e [
// CHECK-NEXT:  %[[B:\w+]] = memref.alloc() : memref<8xf32, "local">
// CHECK-NEXT:  pim.vtanh %e into %[[B]] :
// CHECK-NEXT:  pim.vvadd %e, %[[B]] into %e :
func.func @later_read() {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %e = tensor.empty() : tensor<8xf32>
    %a = pim.receive into %e [%c1] : tensor<8xf32>
    %b = pim.vtanh %a into %e : tensor<8xf32>
    %c = pim.vvadd %a, %b into %e : tensor<8xf32>
    pim.send %c to %c1 : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// Values are built where loops and branches will keep them, so nothing is copied.
// CHECK-LABEL: func.func @loops_and_branches
// CHECK-NOT:   pim.memcp
// CHECK:       scf.index_switch
// CHECK-NEXT:  case 0 {
// CHECK-NEXT:    pim.receive into %start [
// CHECK-NEXT:    scf.yield
// CHECK:       case 1 {
// CHECK-NEXT:    %[[SLOT:\w+]] = memref.subview %pool[4] [4] [1]
// CHECK-NEXT:    pim.vrelu %start into %[[SLOT]] :
// CHECK-NEXT:    scf.yield
// CHECK-NOT:   pim.memcp
// CHECK:       pim.send %pool to
func.func @loops_and_branches() {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %start = tensor.empty() : tensor<4xf32>
    %pool = tensor.empty() : tensor<8xf32>
    %last, %full = scf.for %i = %c0 to %c3 step %c1 iter_args(%row = %start, %rows = %pool)
        -> (tensor<4xf32>, tensor<8xf32>) {
      %a, %b = scf.index_switch %i -> tensor<4xf32>, tensor<8xf32>
      case 0 {
        %e = tensor.empty() : tensor<4xf32>
        %new = pim.receive into %e [%c1] : tensor<4xf32>
        scf.yield %new, %rows : tensor<4xf32>, tensor<8xf32>
      }
      case 1 {
        %e = tensor.empty() : tensor<4xf32>
        %r = pim.vrelu %row into %e : tensor<4xf32>
        %new = tensor.insert_slice %r into %rows[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
        scf.yield %row, %new : tensor<4xf32>, tensor<8xf32>
      }
      default {
        scf.yield %row, %rows : tensor<4xf32>, tensor<8xf32>
      }
      scf.yield %a, %b : tensor<4xf32>, tensor<8xf32>
    }
    pim.send %full to %c1 : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// A pad is an allocation, a fill and a copy.
// CHECK-LABEL: func.func @pad
// CHECK:       %padded = memref.alloc() : memref<12xf32, "local">
// CHECK-NEXT:  pim.zero into %padded
// CHECK-NEXT:  pim.memcp_hd %x into %padded [%c0, %c3, %c8]
func.func @pad(%x: tensor<8xf32>) {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %padded = tensor.pad %x low[3] high[1] {
    ^bb0(%i: index):
      tensor.yield %zero : f32
    } : tensor<8xf32> to tensor<12xf32>
    pim.send %padded to %c1 : tensor<12xf32>
    pim.halt
  }
  func.return
}

// -----

// A strided operand is gathered first. A matrix stays a view, of a constant in the crossbars.
// CHECK-LABEL: func.func @strides
// CHECK:       %weights = pim.constant {{.*}} : memref<2x4x8xf32, "crossbar">
// CHECK-DAG:   pim.vmv %e into %odd [%c1, %c0, %c4] {stride = 2 : i64}
// CHECK-DAG:   memref.reinterpret_cast %weights to offset: [34], sizes: [4, 4], strides: [8, 1]
// CHECK:       pim.vmm %odd,
func.func @strides() {
  %bank = pim.constant #pim.values<[0.5]> : tensor<2x4x8xf32>
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %e = tensor.empty() : tensor<8xf32>
    %a = pim.receive into %e [%c1] : tensor<8xf32>
    %odd = tensor.extract_slice %a[1] [4] [2] : tensor<8xf32> to tensor<4xf32>
    %tile = tensor.extract_slice %bank[1, 0, 2] [1, 4, 4] [1, 1, 1]
        : tensor<2x4x8xf32> to tensor<1x4x4xf32>
    %w = tensor.collapse_shape %tile [[0, 1], [2]] : tensor<1x4x4xf32> into tensor<4x4xf32>
    %d = tensor.empty() : tensor<4xf32>
    %y = pim.vmm %odd, %w into %d : tensor<4xf32>, tensor<4x4xf32>, tensor<4xf32>
    pim.send %y to %c1 : tensor<4xf32>
    pim.halt
  }
  func.return
}

// -----

// A transpose and a broadcast are loops of gathers. Linear indices fold into one `affine.apply`.
// CHECK-LABEL: func.func @gathers
// CHECK:       %[[ROW:\w+]] = affine.apply affine_map<(d0) -> (((d0 * 2) + 1))> (%lane)
// CHECK-NEXT:  %peer = pim.lookup %[[ROW]]
// CHECK:       %wide = memref.alloc() : memref<12xi24, "local">
// CHECK-NEXT:  scf.for {{.*}} to %c3
// CHECK:         pim.vmv %e into %wide {{.*}} {stride = 0 : i64}
// CHECK:       scf.for {{.*}} to %c4
// CHECK:         pim.vmv %wide into %turned {{.*}} {stride = 4 : i64}
func.func @gathers() {
  pim.core_batch %lane on [0, 1] {
    %twice = affine.apply affine_map<(i) -> (i * 2)> (%lane)
    %row = affine.apply affine_map<(i) -> (i + 1)> (%twice)
    %peer = pim.lookup %row in dense<[[0], [5], [0], [7]]> : tensor<4x1xi32>
    %e = tensor.empty() : tensor<3x1xi24>
    %a = pim.receive into %e [%peer] : tensor<3x1xi24>
    %wide = tensor.empty() : tensor<3x4xi24>
    %b = pim.broadcast %a into %wide : tensor<3x1xi24>, tensor<3x4xi24>
    %turned = tensor.empty() : tensor<4x3xi24>
    %t = pim.transpose %b into %turned {permutation = array<i64: 1, 0>}
        : tensor<3x4xi24>, tensor<4x3xi24>
    pim.send %t to %peer : tensor<4x3xi24>
    pim.halt
  }
  func.return
}
