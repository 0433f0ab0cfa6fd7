// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: its operands and its result must have one element type, not i8 and i32
func.func @main(%x: tensor<4xi8>) {
  %r = spat.reshape_plan %x : (tensor<4xi8>) -> tensor<2x2xi32>
  func.return
}

// -----

// CHECK: spat.gemm_plan: its operands and its result must be all f32 or all integers, not i8 and f32
func.func @main(%x: tensor<1x2xi8>, %w: tensor<2x2xi8>) {
  %r = spat.gemm_plan %x, %w : (tensor<1x2xi8>, tensor<2x2xi8>) -> tensor<1x2xf32>
  func.return
}

// -----

// CHECK: its bias and its result must have one element type, not i8 and i32
func.func @main(%x: tensor<1x2xi8>, %w: tensor<2x2xi8>, %b: tensor<2xi8>) {
  %r = spat.gemm_plan %x, %w, %b : (tensor<1x2xi8>, tensor<2x2xi8>, tensor<2xi8>) -> tensor<1x2xi32>
  func.return
}

// -----

// CHECK: spat.conv2d_plan: its weights are i16, and the chip's have 8 bits
func.func @main(%x: tensor<1x1x2x2xi8>, %w: tensor<1x1x1x1xi16>) {
  %r = spat.conv2d_plan %x, %w : (tensor<1x1x2x2xi8>, tensor<1x1x1x1xi16>) -> tensor<1x1x2x2xi32>
  func.return
}

// -----

// CHECK: spat.pool_plan: its input and its result must have one element type, not i8 and i32
func.func @main(%x: tensor<1x1x2x2xi8>) {
  %r = spat.pool_plan max %x kernel [2, 2] : (tensor<1x1x2x2xi8>) -> tensor<1x1x1x1xi32>
  func.return
}

// -----

// CHECK: spat.reduce_plan: a mean takes only f32; use a sum
func.func @main(%x: tensor<4xi8>) {
  %r = spat.reduce_plan mean %x axes [0] : (tensor<4xi8>) -> tensor<1xi8>
  func.return
}

// -----

// CHECK: spat.matmul_plan: its inputs must have one element type, not i8 and i16
func.func @main(%x: tensor<1x2xi8>, %y: tensor<1x2xi16>) {
  %r = spat.matmul_plan %x, %y : (tensor<1x2xi8>, tensor<1x2xi16>) -> tensor<1x1xi32>
  func.return
}

// -----

// CHECK: spat.elementwise_plan: takes only f32, not i8
func.func @main(%x: tensor<4xi8>) {
  %r = spat.elementwise_plan exp %x : (tensor<4xi8>) -> tensor<4xi8>
  func.return
}

// -----

// CHECK: spat.softmax_plan: takes only f32, not i8
func.func @main(%x: tensor<4xi8>) {
  %r = spat.softmax_plan %x axis 0 : (tensor<4xi8>) -> tensor<4xi8>
  func.return
}

// -----

// CHECK: spat.pad_plan: its value is 200.0, which is no i8
func.func @main(%x: tensor<4xi8>) {
  %r = spat.pad_plan %x low [1] high [0] value 200.0 : (tensor<4xi8>) -> tensor<5xi8>
  func.return
}
