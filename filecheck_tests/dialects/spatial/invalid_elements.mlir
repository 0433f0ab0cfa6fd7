// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the vector, the matrix and the result must be all f32 or all integers, not f32 and i8
func.func @main(%x: tensor<2xf32>, %w: tensor<2x2xi8>) {
  %r = spat.vmm %x, %w : (tensor<2xf32>, tensor<2x2xi8>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: spat.vmm: its weights are i32, and the chip's have 8 bits
func.func @main(%x: tensor<2xi8>, %w: tensor<2x2xi32>) {
  %r = spat.vmm %x, %w : (tensor<2xi8>, tensor<2x2xi32>) -> tensor<2xi32>
  func.return
}

// -----

// CHECK: spat.relu: the result has shape [3], not [2]
func.func @main(%x: tensor<2xi8>) {
  %r = spat.relu %x : tensor<2xi8> to tensor<3xi8>
  func.return
}

// -----

// CHECK: spat.vmul: its inputs and its result must be all f32 or all integers, not i8 and f32
func.func @main(%x: tensor<2xi8>) {
  %r = spat.vmul %x, %x : tensor<2xi8> to tensor<2xf32>
  func.return
}

// -----

// CHECK: spat.vvdmul: its inputs must have one element type, not i8 and i32
func.func @main(%x: tensor<2xi8>, %y: tensor<2xi32>) {
  %r = spat.vvdmul %x, %y : (tensor<2xi8>, tensor<2xi32>) -> tensor<1xi32>
  func.return
}

// -----

// CHECK: spat.concat: its operands and results must have one element type, not i8 and i32
func.func @main(%x: tensor<2xi8>) {
  %r = "spat.concat"(%x, %x) <{axis = 0 : i64}> : (tensor<2xi8>, tensor<2xi8>) -> tensor<4xi32>
  func.return
}

// -----

// CHECK: spat.blueprint: its operands and its result must have one element type, not i8 and i32
func.func @main(%x: tensor<2xi8>) {
  %r = spat.blueprint fragment_assembly %x disjoint complete operand [0] source [0] offsets [0] sizes [2] : tensor<2xi8> -> tensor<2xi32>
  func.return
}

// -----

// CHECK: spat.all_gather: its input and its result must have one element type, not i8 and i32
shard.grid @grid(shape = 3)
func.func @main(%x: tensor<2xi8>) {
  %r = spat.all_gather %x on @grid grid_axes = [0] gather_axis = 0 : tensor<2xi8> -> tensor<6xi32>
  func.return
}

// -----

// CHECK: its source and its destination must have one element type, not i8 and i32
func.func @main(%x: tensor<2xi8>, %e: tensor<2xi32>) {
  %r = spat.graph_compute_batch %lane = 0 to 1 (%v = %x : tensor<2xi8>) shared_outs(%out = %e : tensor<2xi32>) {
    spat.in_parallel {
      spat.parallel_insert_slice %v into %out[0] [2] [1] : tensor<2xi8> into tensor<2xi32>
    }
  }
  func.return
}
