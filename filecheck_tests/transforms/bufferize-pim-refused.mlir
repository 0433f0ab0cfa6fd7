// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p bufferize-pim | filecheck %s

// CHECK: still returns tensors; run convert-spatial-to-pim first
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  func.return %x : tensor<8xf32>
}

// -----

// CHECK: its arguments need static shapes
func.func @main(%x: tensor<?xf32>) {
  func.return
}

// -----

// CHECK: pim.send: uses an argument outside any core
func.func @main(%x: tensor<8xf32>) {
  %c1 = arith.constant 1 : index
  pim.send %x to %c1 : tensor<8xf32>
  func.return
}

// -----

// CHECK: spat.relu: stands outside any compute, but the function has reached the pim stage
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %r = spat.relu %x : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: tensor.extract: is nothing that a core can do
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %r = tensor.extract %x[%c0] : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: scf.for: can carry only tensors
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%peer = %c1) -> (index) {
      pim.send %x to %peer : tensor<8xf32>
      scf.yield %i : index
    }
    pim.halt
  }
  func.return
}

// -----

// CHECK: scf.if: can give only static tensors; use arith.select for indices
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %true = arith.constant true
    %peer = scf.if %true -> (index) {
      scf.yield %c1 : index
    } else {
      scf.yield %c2 : index
    }
    pim.send %x to %peer : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: only the first axis of a tensor may have a dynamic size
func.func @main() {
  pim.core_batch %lane on [0, 1] {
    %c2 = arith.constant 2 : index
    %e = tensor.empty(%lane) : tensor<2x?xf32>
    pim.send %e to %c2 : tensor<2x?xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: its result must have the shape of its source with its pads
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %zero = arith.constant 0.0 : f32
    %padded = tensor.pad %x low[3] high[1] {
    ^bb0(%i: index):
      tensor.yield %zero : f32
    } : tensor<8xf32> to tensor<10xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: tensor.dim: needs a constant axis below 1
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %n = tensor.dim %x, %c1 : tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: tensor.collapse_shape: can only give a static shape
func.func @main() {
  pim.core 0 {
    %c4 = arith.constant 4 : index
    %e = tensor.empty(%c4) : tensor<?x2xf32>
    %v = tensor.collapse_shape %e [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: a dynamic axis must have the same size operand on both sides
func.func @main(%x: tensor<8xf32>) {
  pim.core_batch %lane on [0, 1] {
    %c3 = arith.constant 3 : index
    %s = tensor.extract_slice %x[0] [%c3] [1] : tensor<8xf32> to tensor<?xf32>
    %e = tensor.empty(%lane) : tensor<?xf32>
    %r = pim.broadcast %s into %e : tensor<?xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: a size cannot be negative
func.func @main() {
  pim.core_batch %lane on [0, 1] {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %n = arith.subi %c0, %lane : index
    %e = tensor.empty(%n) : tensor<?xf32>
    pim.send %e to %c2 : tensor<?xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: needs static strides
func.func @main(%x: tensor<8xf32>) {
  pim.core_batch %lane on [0, 1] {
    %c1 = arith.constant 1 : index
    %step = arith.addi %lane, %c1 : index
    %s = tensor.extract_slice %x[0] [2] [%step] : tensor<8xf32> to tensor<2xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.vrelu: puts 3 elements in the place of 4
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %s = tensor.extract_slice %x[0] [%c3] [1] : tensor<8xf32> to tensor<?xf32>
    %e = tensor.empty(%c4) : tensor<?xf32>
    %r = pim.vrelu %s into %e : tensor<?xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: scf.yield: puts 0 elements in the place of 4
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %e = tensor.empty(%c4) : tensor<?xf32>
    %r = scf.for %i = %c0 to %c4 step %c1 iter_args(%part = %e) -> (tensor<?xf32>) {
      %s = tensor.extract_slice %x[0] [%i] [1] : tensor<8xf32> to tensor<?xf32>
      scf.yield %s : tensor<?xf32>
    }
    pim.halt
  }
  func.return
}

// -----

// CHECK: tensor.insert_slice: a tensor of [3] is no box of [4]
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %s = tensor.extract_slice %x[0] [%c3] [1] : tensor<8xf32> to tensor<?xf32>
    %r = tensor.insert_slice %s into %x[0] [%c4] [1] : tensor<?xf32> into tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// The range lies within the buffer, but not within the slice.
// CHECK: pim.memcp_hd: 4 elements at 1 are out of the bounds of 4
func.func @main(%x: tensor<8xf32>) {
  pim.core 0 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %s = tensor.extract_slice %x[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %e = tensor.empty() : tensor<4xf32>
    %r = pim.memcp_hd %s into %e [%c1, %c0, %c4] : tensor<4xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.vmm: its matrix must be a constant, or a slice of one
func.func @main(%x: tensor<8xf32>, %w: tensor<8x8xf32>) {
  pim.core 0 {
    %e = tensor.empty() : tensor<8xf32>
    %r = pim.vmm %x, %w into %e : tensor<8xf32>, tensor<8x8xf32>, tensor<8xf32>
    pim.halt
  }
  func.return
}

// -----

// CHECK: its destination must be contiguous, and apart from its inputs
func.func @main(%x: tensor<8xf32>, %y: memref<16xf32, "host">) {
  pim.core 0 {
    %even = memref.subview %y[0] [8] [2] : memref<16xf32, "host"> to memref<8xf32, strided<[2]>, "host">
    pim.memcp_dh %x into %even : tensor<8xf32>, memref<8xf32, strided<[2]>, "host">
    pim.halt
  }
  func.return
}

// -----

// CHECK: takes a buffer that is no static view of one in its core
func.func @main(%x: tensor<8xf32>) {
  %a = memref.alloc() : memref<8xf32, "local">
  pim.core 0 {
    pim.vrelu %x into %a : tensor<8xf32>, memref<8xf32, "local">
    pim.halt
  }
  func.return
}
