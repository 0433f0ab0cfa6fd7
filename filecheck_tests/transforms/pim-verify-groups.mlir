// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p pim-verify | filecheck %s

// CHECK: pim.xmul %a into %b [%c0]
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  pim.core 3 {
    %a = memref.alloc() {address = 0} : memref<2xf32, "local">
    %b = memref.alloc() {address = 2} : memref<2xf32, "local">
    pim.zero into %a : memref<2xf32, "local">
    pim.xdef %c0, %c2, %c2
    pim.xwr %a, %c0, %c0, %c1 : memref<2xf32, "local">
    pim.xwr %a, %c0, %c1, %c1 : memref<2xf32, "local">
    pim.xmul %a into %b [%c0] : memref<2xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: on core 3, row 1 of group 0 is not written
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  pim.core 3 {
    %a = memref.alloc() {address = 0} : memref<2xf32, "local">
    %b = memref.alloc() {address = 2} : memref<2xf32, "local">
    pim.zero into %a : memref<2xf32, "local">
    pim.xdef %c0, %c2, %c2
    pim.xwr %a, %c0, %c0, %c1 : memref<2xf32, "local">
    pim.xmul %a into %b [%c0] : memref<2xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: group 0 is not defined
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  pim.core 3 {
    %a = memref.alloc() {address = 0} : memref<2xf32, "local">
    %b = memref.alloc() {address = 2} : memref<2xf32, "local">
    pim.zero into %a : memref<2xf32, "local">
    pim.xdef %c0, %c2, %c2
    pim.xwr %a, %c0, %c0, %c1 : memref<2xf32, "local">
    pim.xwr %a, %c0, %c1, %c1 : memref<2xf32, "local">
    pim.xdef %c0, %c0, %c0
    pim.xmul %a into %b [%c0] : memref<2xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: group 0 is 1x2, not 2x2
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  pim.core 3 {
    %a = memref.alloc() {address = 0} : memref<2xf32, "local">
    %b = memref.alloc() {address = 2} : memref<2xf32, "local">
    pim.zero into %a : memref<2xf32, "local">
    pim.xdef %c0, %c1, %c2
    pim.xwr %a, %c0, %c0, %c1 : memref<2xf32, "local">
    pim.xmul %a into %b [%c0] : memref<2xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: group 0 has 2 rows, so not 1 from row 2 on
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  pim.core 3 {
    %a = memref.alloc() {address = 0} : memref<2xf32, "local">
    %b = memref.alloc() {address = 2} : memref<2xf32, "local">
    pim.zero into %a : memref<2xf32, "local">
    pim.xdef %c0, %c2, %c2
    pim.xwr %a, %c0, %c2, %c1 : memref<2xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: 1 rows of group 0 take 1 elements, not 2
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  pim.core 3 {
    %a = memref.alloc() {address = 0} : memref<2xf32, "local">
    %b = memref.alloc() {address = 2} : memref<2xf32, "local">
    pim.zero into %a : memref<2xf32, "local">
    pim.xdef %c0, %c2, %c1
    pim.xwr %a, %c0, %c0, %c1 : memref<2xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: the groups then take 65 crossbars, and a core has 64
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %wide = arith.constant 8192 : index
  pim.core 3 {
    %a = memref.alloc() {address = 0} : memref<2xf32, "local">
    %b = memref.alloc() {address = 2} : memref<2xf32, "local">
    pim.zero into %a : memref<2xf32, "local">
    pim.xdef %c0, %c2, %c2
    pim.xdef %c1, %c1, %wide
    pim.halt
  }
  func.return
}
