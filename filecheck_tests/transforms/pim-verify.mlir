// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p pim-verify | filecheck %s

// A sound program stays as it is.
// CHECK:      pim.send %a to %c1
// CHECK-NEXT: pim.receive into %a [%c1]
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.send %a to %c1 : memref<8xf32, "local">
    pim.receive into %a [%c1] : memref<8xf32, "local">
    pim.halt
  }
  pim.core 1 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.receive into %a [%c0] : memref<8xf32, "local">
    pim.send %a to %c0 : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK:      pim.send: deadlock: core 0 waits for core 1 waits for core 0
// CHECK-NEXT:   core 0:
// CHECK-NEXT:        0: send 4 elements to core 1
// CHECK-NEXT:     -> 1: send 8 elements to core 1
// CHECK-NEXT:        2: receive 8 elements from core 1
// CHECK-NEXT:     its partner is transfer 2 of core 1 (receive 8 elements from core 0), at {{.*}}pim-verify.mlir:{{[0-9]+}}:5: pim.receive
// CHECK-NEXT:   core 1:
// CHECK-NEXT:        0: receive 4 elements from core 0
// CHECK-NEXT:     -> 1: send 8 elements to core 0
// CHECK-NEXT:        2: receive 8 elements from core 0
// CHECK-NEXT:     its partner is transfer 2 of core 0
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.send %b to %c1 : memref<4xf32, "local">
    pim.send %a to %c1 : memref<8xf32, "local">
    pim.receive into %a [%c1] : memref<8xf32, "local">
    pim.halt
  }
  pim.core 1 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.receive into %b [%c0] : memref<4xf32, "local">
    pim.send %a to %c0 : memref<8xf32, "local">
    pim.receive into %a [%c0] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// A long cycle is cut short.
// CHECK: deadlock: core 0 waits for core 1 {{.*}} core 5 waits for ... waits for core 0
func.func @main() {
  pim.core_batch %lane on [0 to 7] {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %next = affine.apply affine_map<(d0) -> ((d0 + 1) mod 8)> (%lane)
    %previous = affine.apply affine_map<(d0) -> ((d0 + 7) mod 8)> (%lane)
    pim.send %a to %next : memref<8xf32, "local">
    pim.receive into %a [%previous] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: unmatched transfer: transfer 1 of core 0 (send 8 elements to core 1) has no partner, nor do 1 more
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.send %a to %c1 : memref<8xf32, "local">
    pim.send %a to %c1 : memref<8xf32, "local">
    pim.send %a to %c1 : memref<8xf32, "local">
    pim.halt
  }
  pim.core 1 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.receive into %a [%c0] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: unmatched transfer: transfer 0 of core 0 (receive 8 elements from core 5) has no partner
func.func @main() {
  pim.core 0 {
    %c5 = arith.constant 5 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.receive into %a [%c5] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: unequal transfers: transfer 0 of core 0 (send 8 elements to core 1) meets transfer 0 of core 1 (receive 4 elements from core 0)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.send %a to %c1 : memref<8xf32, "local">
    pim.halt
  }
  pim.core 1 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<4xf32, "local">
    pim.zero into %b : memref<4xf32, "local">
    pim.receive into %b [%c0] : memref<4xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: core 0 cannot exchange data with itself
func.func @main() {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.receive into %a [%c0] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: core 5 is not on the chip
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 4>} {
  func.func @main() {
    pim.core 0 {
      %c5 = arith.constant 5 : index
      %a = memref.alloc() {address = 0} : memref<8xf32, "local">
      pim.receive into %a [%c5] : memref<8xf32, "local">
      pim.halt
    }
    func.return
  }
}

// -----

// CHECK: a core needs 1,048,584 bytes of local memory, and has 1,048,576. Raise --local-memory
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 1048576} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: a core needs 2 crossbars, and has 1. Raise --crossbar-count
builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_count = 1>} {
  func.func @main() {
    %w = pim.constant #pim.values<[0.5]> : memref<4x8xf32, "crossbar">
    pim.core 0 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %a = memref.alloc() {address = 0} : memref<4xf32, "local">
      pim.zero into %a : memref<4xf32, "local">
      %b = memref.alloc() {address = 4} : memref<4xf32, "local">
      scf.for %i = %c0 to %c2 step %c1 {
        %tile = memref.subview %w[0, %i] [4, 4] [1, 1]
            : memref<4x8xf32, "crossbar"> to memref<4x4xf32, strided<[8, 1], offset: ?>, "crossbar">
        pim.vmm %a, %tile into %b
            : memref<4xf32, "local">, memref<4x4xf32, strided<[8, 1], offset: ?>, "crossbar">, memref<4xf32, "local">
      }
      pim.halt
    }
    func.return
  }
}

// -----

// CHECK: its matrix must be in crossbar memory
func.func @main() {
  %w = pim.constant #pim.values<[0.5]> : memref<4x4xf32, "host">
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<4xf32, "local">
    pim.zero into %a : memref<4xf32, "local">
    %b = memref.alloc() {address = 4} : memref<4xf32, "local">
    pim.vmm %a, %w into %b : memref<4xf32, "local">, memref<4x4xf32, "host">, memref<4xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: shares memory with the live buffer at 0
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %b = memref.alloc() {address = 4} : memref<8xf32, "local">
    pim.vrelu %a into %b : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: has no address; run pim-coalesce-memory first
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: memref.alloc: must be inside a core
func.func @main() {
  %a = memref.alloc() {address = 0} : memref<8xf32, "local">
  pim.core 0 {
    pim.zero into %a : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: still returns values; its results must be trailing arguments
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  func.return %x : tensor<8xf32>
}

// -----

// CHECK: pim.send: must be lowered before pim-verify, which takes the bufferized stage
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    pim.send %x to %c1 : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: memref.load: is no instruction of the chip
func.func @main() {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %v = memref.load %a[%c0] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: affine.for: is no instruction of the chip
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    "affine.for"() <{
      lowerBoundMap = affine_map<() -> (0)>, upperBoundMap = affine_map<() -> (2)>, step = 1 : index,
      operandSegmentSizes = array<i32: 0, 0, 0>
    }> ({
    ^bb0(%i: index):
      pim.zero into %a : memref<8xf32, "local">
      "affine.yield"() : () -> ()
    }) : () -> ()
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.broadcast: is no instruction; write it on tensors, and run bufferize-pim
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<1xf32, "local">
    pim.zero into %a : memref<1xf32, "local">
    %b = memref.alloc() {address = 1} : memref<8xf32, "local">
    pim.broadcast %a into %b : memref<1xf32, "local">, memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: each operand must be contiguous
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    %s = memref.subview %a[0] [4] [2] : memref<8xf32, "local"> to memref<4xf32, strided<[2]>, "local">
    pim.zero into %s : memref<4xf32, strided<[2]>, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: with a static shape and no layout
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<4xf32, strided<[2]>, "local">
    pim.zero into %a : memref<4xf32, strided<[2]>, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: an operand of type memref<8xf32> must be in local memory
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32>
    pim.zero into %a : memref<8xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: only a copy can reach host memory, and on one side only
func.func @main(%x: memref<8xf32, "host">) {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.vrelu %x into %a : memref<8xf32, "host">, memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: 4 elements at 6 are out of the bounds of 8
func.func @main(%x: memref<8xf32, "host">) {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c6 = arith.constant 6 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.memcp_hd %x into %a [%c6, %c0, %c4] : memref<8xf32, "host">, memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: its operands differ in size
func.func @main() {
  pim.core 0 {
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    %s = memref.subview %a[1] [%c2] [1] : memref<8xf32, "local"> to memref<?xf32, strided<[1], offset: 1>, "local">
    %t = memref.subview %a[4] [%c3] [1] : memref<8xf32, "local"> to memref<?xf32, strided<[1], offset: 4>, "local">
    pim.vrelu %s into %t
        : memref<?xf32, strided<[1], offset: 1>, "local">, memref<?xf32, strided<[1], offset: 4>, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.memcp: reads and writes ranges that overlap
func.func @main() {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    pim.memcp %a into %a [%c0, %c2, %c4] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.vmm: reads and writes ranges that overlap
func.func @main() {
  %w = pim.constant #pim.values<[0.5]> : memref<4x4xf32, "crossbar">
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<4xf32, "local">
    pim.zero into %a : memref<4xf32, "local">
    pim.vmm %a, %w into %a : memref<4xf32, "local">, memref<4x4xf32, "crossbar">, memref<4xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.vavg: needs at least one element
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<0xf32, "local">
    %b = memref.alloc() {address = 0} : memref<1xf32, "local">
    pim.vavg %a into %b : memref<0xf32, "local">, memref<1xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.vrelu: reads a buffer that nothing writes
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    %b = memref.alloc() {address = 8} : memref<8xf32, "local">
    %r = memref.alloc() {address = 16} : memref<8xf32, "local">
    pim.memcp %a into %b : memref<8xf32, "local">
    pim.vrelu %b into %r : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: writes to an input or a constant
func.func @main(%x: memref<8xf32, "host">) {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    pim.memcp_dh %a into %x : memref<8xf32, "local">, memref<8xf32, "host">
    pim.halt
  }
  func.return
}

// -----

// CHECK: reads a result, which nothing orders after the core that writes it
func.func @main(%y: memref<8xf32, "host">) attributes {pim.outputs = [#pim.port<"y", [8]>]} {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    pim.memcp_hd %y into %a : memref<8xf32, "host">, memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: element 4 of result 'y' is never written
func.func @main(%y: memref<8xf32, "host">) attributes {pim.outputs = [#pim.port<"y", [8]>]} {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %a = memref.alloc() {address = 0} : memref<4xf32, "local">
    pim.zero into %a : memref<4xf32, "local">
    pim.memcp_dh %a into %y [%c0, %c0, %c4] : memref<4xf32, "local">, memref<8xf32, "host">
    pim.halt
  }
  func.return
}

// -----

// CHECK: element 1 of result 'y' is written more than once
func.func @main(%y: memref<5xf32, "host">) attributes {pim.outputs = [#pim.port<"y", [5]>]} {
  pim.core_batch %lane on [0, 1] {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %a = memref.alloc() {address = 0} : memref<4xf32, "local">
    pim.zero into %a : memref<4xf32, "local">
    pim.memcp_dh %a into %y [%c0, %lane, %c4] : memref<4xf32, "local">, memref<5xf32, "host">
    pim.halt
  }
  func.return
}

// -----

// CHECK: arith.divui: takes no negative numbers
func.func @main() {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    %negative = arith.subi %c0, %c4 : index
    %peer = arith.divui %negative, %c2 : index
    pim.receive into %a [%peer] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: 1180591620717411303424 is too large for an index
func.func @main() {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    %peer = affine.apply affine_map<(d0) -> (d0 * 1180591620717411303424)> (%c1)
    pim.receive into %a [%peer] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: arith.muli: overflows i8; compute with index
func.func @main() {
  pim.core 0 {
    %a = memref.alloc() {address = 0} : memref<8xf32, "local">
    %big = arith.constant 100 : i8
    %product = arith.muli %big, %big : i8
    %peer = arith.index_cast %product : i8 to index
    pim.receive into %a [%peer] : memref<8xf32, "local">
    pim.halt
  }
  func.return
}
