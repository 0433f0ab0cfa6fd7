// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p pim-fold-host-constants | filecheck %s

// Vector ops on a constant become one load, and the old constant goes.
// CHECK:      func.func @main
// CHECK-NEXT: %folded = pim.constant #pim.values<[-0.0, 4.0, -0.0, 16.0]>
// CHECK-NEXT: pim.core 0
// CHECK:      %b = memref.alloc
// CHECK-NEXT: pim.memcp_hd %folded into %b [
// CHECK-NEXT: pim.send %b
func.func @main() {
  %k = pim.constant #pim.values<[-1.0, 2.0, -3.0, 4.0]> : memref<4xf32, "host">
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %a = memref.alloc() : memref<4xf32, "local">
    pim.memcp_hd %k into %a : memref<4xf32, "host">, memref<4xf32, "local">
    %b = memref.alloc() : memref<4xf32, "local">
    pim.vrelu %a into %b : memref<4xf32, "local">
    pim.vvmul %a, %b into %b : memref<4xf32, "local">
    pim.send %b to %c1 : memref<4xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// So do a fill and a loop of gathers: here, a transposed constant between zeros.
// CHECK:      #pim.values<[0.0, -1.0, -3.0, 2.0, 4.0, 0.0]>
// CHECK-NOT:  scf.for
// CHECK:      pim.memcp_hd %folded into %b [
// CHECK-NEXT: pim.send %b
func.func @main() {
  %k = pim.constant #pim.values<[-1.0, 2.0, -3.0, 4.0]> : memref<4xf32, "host">
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %a = memref.alloc() : memref<4xf32, "local">
    pim.memcp_hd %k into %a : memref<4xf32, "host">, memref<4xf32, "local">
    %b = memref.alloc() : memref<6xf32, "local">
    pim.zero into %b : memref<6xf32, "local">
    scf.for %i = %c0 to %c2 step %c1 {
      %to = affine.apply affine_map<(d0) -> (d0 * 2 + 1)> (%i)
      pim.vmv %a into %b [%i, %to, %c2] {stride = 2 : i64} : memref<4xf32, "local">, memref<6xf32, "local">
    }
    pim.send %b to %c1 : memref<6xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// What follows the first other use stays.
// CHECK:      #pim.values<[0.0, 2.0, 0.0, 4.0]>
// CHECK:      pim.memcp_hd %folded into %a [
// CHECK-NEXT: pim.send %a
// CHECK-NEXT: pim.vtanh %a into %a
func.func @main() {
  %k = pim.constant #pim.values<[-1.0, 2.0, -3.0, 4.0]> : memref<4xf32, "host">
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %a = memref.alloc() : memref<4xf32, "local">
    pim.memcp_hd %k into %a : memref<4xf32, "host">, memref<4xf32, "local">
    pim.vrelu %a into %a : memref<4xf32, "local">
    pim.send %a to %c1 : memref<4xf32, "local">
    pim.vtanh %a into %a : memref<4xf32, "local">
    pim.send %a to %c1 : memref<4xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// So does what differs from lane to lane.
// CHECK:      pim.memcp_hd %k into %a [%lane,
// CHECK-NEXT: pim.vrelu
func.func @main() {
  %k = pim.constant #pim.values<[-1.0, 2.0, -3.0, 4.0]> : memref<4xf32, "host">
  pim.core_batch %lane on [0, 1] {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c5 = arith.constant 5 : index
    %a = memref.alloc() : memref<2xf32, "local">
    pim.memcp_hd %k into %a [%lane, %c0, %c2] : memref<4xf32, "host">, memref<2xf32, "local">
    pim.vrelu %a into %a : memref<2xf32, "local">
    pim.send %a to %c5 : memref<2xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// And what a core does quicker than it could load it.
// CHECK:      pim.zero into %a
// CHECK-NEXT: pim.memcp_hd %k into %a
func.func @main() {
  %k = pim.constant #pim.values<[-1.0, 2.0, -3.0, 4.0]> : memref<4xf32, "host">
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %a = memref.alloc() : memref<4096xf32, "local">
    pim.zero into %a : memref<4096xf32, "local">
    pim.memcp_hd %k into %a [%c0, %c0, %c4] : memref<4xf32, "host">, memref<4096xf32, "local">
    pim.send %a to %c1 : memref<4096xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// An input is no constant.
// CHECK:      pim.memcp_hd %k into %a
// CHECK:      pim.vvadd %a, %b into %a
func.func @main(%x: memref<4xf32, "host">) {
  %k = pim.constant #pim.values<[-1.0, 2.0, -3.0, 4.0]> : memref<4xf32, "host">
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %a = memref.alloc() : memref<4xf32, "local">
    pim.memcp_hd %k into %a : memref<4xf32, "host">, memref<4xf32, "local">
    %b = memref.alloc() : memref<4xf32, "local">
    pim.memcp_hd %x into %b : memref<4xf32, "host">, memref<4xf32, "local">
    pim.vvadd %a, %b into %a : memref<4xf32, "local">
    pim.send %a to %c1 : memref<4xf32, "local">
    pim.halt
  }
  func.return
}
