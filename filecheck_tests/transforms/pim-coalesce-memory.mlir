// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p pim-coalesce-memory | filecheck %s
// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p 'pim-coalesce-memory{reuse=false}' \
// RUN:   | filecheck %s --check-prefix=APART

// Buffers share memory unless they are live together. Turned off, each has its own.
// CHECK: %a = memref.alloc() {address = 0 : i64}
// CHECK: %b = memref.alloc() {address = 8 : i64}
// CHECK: %d = memref.alloc() {address = 0 : i64}
// APART: %a = memref.alloc() {address = 0 : i64}
// APART: %b = memref.alloc() {address = 8 : i64}
// APART: %d = memref.alloc() {address = 16 : i64}
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() : memref<8xf32, "local">
    pim.vrelu %a into %b : memref<8xf32, "local">
    %d = memref.alloc() : memref<4xf32, "local">
    pim.zero into %d : memref<4xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// The next iteration reads %a again, so %b cannot have its place.
// CHECK: %a = memref.alloc() {address = 0 : i64}
// CHECK: %b = memref.alloc() {address = 8 : i64}
func.func @main() {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %a = memref.alloc() : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    scf.for %i = %c0 to %c2 step %c1 {
      pim.send %a to %c1 : memref<8xf32, "local">
      %b = memref.alloc() : memref<8xf32, "local">
      pim.zero into %b : memref<8xf32, "local">
    }
    pim.halt
  }
  func.return
}

// -----

// A use of a view keeps its buffer alive.
// CHECK: %a = memref.alloc() {address = 0 : i64}
// CHECK: %b = memref.alloc() {address = 8 : i64}
func.func @main() {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %a = memref.alloc() : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %s = memref.subview %a[4] [4] [1] : memref<8xf32, "local"> to memref<4xf32, strided<[1], offset: 4>, "local">
    %b = memref.alloc() : memref<8xf32, "local">
    pim.zero into %b : memref<8xf32, "local">
    pim.send %s to %c1 : memref<4xf32, strided<[1], offset: 4>, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: a buffer needs a static size
func.func @main() {
  pim.core 0 {
    %c4 = arith.constant 4 : index
    %a = memref.alloc(%c4) : memref<?xf32, "local">
    pim.zero into %a : memref<?xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// Where instructions overlap, buffers share memory only once it runs short.
// CHECK-LABEL: rob_size
// CHECK: %a = memref.alloc() {address = 0 : i64}
// CHECK: %b = memref.alloc() {address = 400 : i64}
// CHECK: %d = memref.alloc() {address = 0 : i64}
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 4, rob_size = 2, local_memory = 1024>} {
  func.func @main() {
    pim.core 0 {
      %a = memref.alloc() : memref<400xf32, "local">
      pim.zero into %a : memref<400xf32, "local">
      %b = memref.alloc() : memref<400xf32, "local">
      pim.zero into %b : memref<400xf32, "local">
      %d = memref.alloc() : memref<400xf32, "local">
      pim.zero into %d : memref<400xf32, "local">
      pim.halt
    }
    func.return
  }
}
