// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

func.func @used_before_defined(%x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: verification.mlir:6:3: layer 'act': spat.relu: operand #0 is not defined before this use
  // CHECK-NEXT: %y = spat.relu %z {layer = "act"} : tensor<4xf32>
  %y = spat.relu %z {layer = "act"} : tensor<4xf32>
  %z = spat.relu %x : tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// -----

func.func @defined_on_one_path(%c: i1) -> index {
  cf.cond_br %c, ^one, ^end
^one:
  %i = arith.constant 1 : index
  cf.br ^end
^end:
  // CHECK: verification.mlir:20:3: func.return: operand #0 is not defined before this use
  func.return %i : index
}

// -----

func.func @own_result(%c: i1, %i: index) {
  %r = scf.if %c -> (index) {
    // CHECK: scf.yield: operand #0 is not defined before this use
    scf.yield %r : index
  } else {
    scf.yield %i : index
  }
  func.return
}

// -----

func.func @repeats(%x: tensor<4xf32>) {
  // CHECK: the box of sizes [2] at [3] is out of the bounds [4]
  // CHECK-NEXT: %a = tensor.extract_slice
  // CHECK-NEXT: (and 2 more like it)
  %a = tensor.extract_slice %x[3] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %b = tensor.extract_slice %x[4] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %c = tensor.extract_slice %x[0] [2] [4] : tensor<4xf32> to tensor<2xf32>
  func.return
}

// -----

func.func @last_iteration(%x: memref<8xf32>) {
  %0 = arith.constant 0 : index
  %3 = arith.constant 3 : index
  %8 = arith.constant 8 : index
  scf.for %i = %0 to %8 step %3 {
    // CHECK: memref.subview: the box of sizes [3] at [6] is out of the bounds [8]
    %v = memref.subview %x[%i] [3] [1] : memref<8xf32> to memref<3xf32, strided<[1], offset: ?>>
  }
  func.return
}

// -----

// CHECK: func.func @unknown_offset
func.func @unknown_offset(%x: tensor<4xf32>, %i: index) {
  %a = tensor.extract_slice %x[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
  func.return
}

// -----

func.func @insert(%x: tensor<4xf32>, %y: tensor<2xf32>) {
  // CHECK: tensor.insert_slice: the box of sizes [2] at [3] is out of the bounds [4]
  %a = tensor.insert_slice %y into %x[3] [2] [1] : tensor<2xf32> into tensor<4xf32>
  func.return
}

// -----

func.func @slice_type(%x: tensor<4x4xf32>) {
  // CHECK: tensor<3xf32> does not have the box's sizes, with or without those that are 1
  %a = tensor.extract_slice %x[0, 0] [1, 2] [1, 1] : tensor<4x4xf32> to tensor<3xf32>
  // CHECK: needs 2 offsets, sizes and strides
  %b = tensor.extract_slice %x[0] [2] [1] : tensor<4x4xf32> to tensor<2xf32>
  // CHECK: cannot change the element type
  %c = tensor.extract_slice %x[0, 0] [1, 2] [1, 1] : tensor<4x4xf32> to tensor<2xi32>
  // CHECK: tensor.collapse_shape:
  %d = tensor.collapse_shape %x [[0, 1]] : tensor<4x4xf32> into tensor<15xf32>
  // CHECK: needs 1 sizes, one for each `?`
  %e = "tensor.empty"() : () -> tensor<?xf32>
  func.return
}

// -----

func.func @pad(%x: tensor<4xf32>, %zero: f32) {
  // CHECK: pads cannot be negative
  %a = tensor.pad %x low[-1] high[1] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<4xf32> to tensor<4xf32>
  func.return
}

// -----

func.func @branch_types(%c: i1, %x: tensor<4xf32>, %y: tensor<2xf32>) {
  // CHECK: each branch must yield its result types
  %r = scf.if %c -> (tensor<4xf32>) {
    scf.yield %x : tensor<4xf32>
  } else {
    scf.yield %y : tensor<2xf32>
  }
  func.return
}

// -----

func.func @tables(%x: memref<8xf32>, %t: tensor<2xi32>) {
  %2 = arith.constant 2 : index
  // CHECK: pim.lookup: reads [2], which is outside its table
  %a = pim.lookup %2 in dense<[[0], [1]]> : tensor<2x1xi32>
  // CHECK: tensor.extract: reads [2], which is outside its tensor
  %b = tensor.extract %t[%2] : tensor<2xi32>
  // CHECK: covers elements 1 to 8 of a buffer of 8
  %c = memref.reinterpret_cast %x to offset: [1], sizes: [2, 4], strides: [4, 1]
      : memref<8xf32> to memref<2x4xf32, strided<[4, 1], offset: 1>>
  func.return
}

// -----

// CHECK: func.func: has a block that does not end in a terminator
func.func @open_end(%x: tensor<4xf32>) {
  %y = spat.relu %x : tensor<4xf32>
}

// -----

// CHECK: an index has at most 64 bits
%huge = arith.constant 9223372036854775808 : index
