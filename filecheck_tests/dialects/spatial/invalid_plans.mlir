// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: spat.relu_plan: needs static shapes that are not empty
func.func @main(%x: tensor<?xf32>) {
  %r = spat.relu_plan %x : (tensor<?xf32>) -> tensor<?xf32>
  func.return
}

// -----

// CHECK: spat.relu_plan: needs static shapes that are not empty
func.func @main(%x: tensor<0xf32>) {
  %r = spat.relu_plan %x : (tensor<0xf32>) -> tensor<0xf32>
  func.return
}

// -----

// CHECK: "tiled" is not a known layout
func.func @main(%x: tensor<8xf32>) {
  %r = spat.materialize_layout %x : tensor<8xf32> to tensor<8xf32, "tiled">
  func.return
}

// -----

// CHECK: #spat.layout<nhwc_row_strip> does not suit a tensor of rank 1
func.func @main(%x: tensor<8xf32>) {
  %r = spat.materialize_layout %x : tensor<8xf32> to tensor<8xf32, #spat.layout<nhwc_row_strip>>
  func.return
}

// -----

// CHECK: spat.materialize_layout: the result has shape [4], not [8]
func.func @main(%x: tensor<8xf32>) {
  %r = spat.materialize_layout %x : tensor<8xf32> to tensor<4xf32>
  func.return
}

// -----

// CHECK: elements must be f32, or i2 to i64, not f16
func.func @main(%x: tensor<8xf32>, %y: tensor<8xf16>) {
  %r = spat.add_plan %x, %y : (tensor<8xf32>, tensor<8xf16>) -> tensor<8xf32>
  func.return
}

// -----

// CHECK: the input and the weight must have rank 4
func.func @main(%x: tensor<4x8x8xf32>, %w: tensor<4x4x3x3xf32>) {
  %r = spat.conv2d_plan %x, %w : (tensor<4x8x8xf32>, tensor<4x4x3x3xf32>) -> tensor<1x4x6x6xf32>
  func.return
}

// -----

// CHECK: 4 input channels and a weight of [4, 4, 3, 3] do not make 2 groups
func.func @main(%x: tensor<1x4x8x8xf32>, %w: tensor<4x4x3x3xf32>) {
  %r = spat.conv2d_plan %x, %w group 2 : (tensor<1x4x8x8xf32>, tensor<4x4x3x3xf32>) -> tensor<1x4x6x6xf32>
  func.return
}

// -----

// CHECK: needs 4 pads, none negative
func.func @main(%x: tensor<1x4x8x8xf32>, %w: tensor<4x4x3x3xf32>) {
  %r = spat.conv2d_plan %x, %w pads [0, 0, -1, 0] : (tensor<1x4x8x8xf32>, tensor<4x4x3x3xf32>) -> tensor<1x4x6x6xf32>
  func.return
}

// -----

// CHECK: strides must be 2 positive numbers
func.func @main(%x: tensor<1x4x8x8xf32>, %w: tensor<4x4x3x3xf32>) {
  %r = spat.conv2d_plan %x, %w strides [0, 1] : (tensor<1x4x8x8xf32>, tensor<4x4x3x3xf32>) -> tensor<1x4x6x6xf32>
  func.return
}

// -----

// CHECK: dilations must be 2 positive numbers
func.func @main(%x: tensor<1x4x8x8xf32>, %w: tensor<4x4x3x3xf32>) {
  %r = spat.conv2d_plan %x, %w dilations [1] : (tensor<1x4x8x8xf32>, tensor<4x4x3x3xf32>) -> tensor<1x4x6x6xf32>
  func.return
}

// -----

// CHECK: spat.conv2d_plan: the result has shape [1, 4, 6, 6], not [1, 4, 8, 8]
func.func @main(%x: tensor<1x4x8x8xf32>, %w: tensor<4x4x3x3xf32>) {
  %r = spat.conv2d_plan %x, %w pads [1, 1, 1, 1] : (tensor<1x4x8x8xf32>, tensor<4x4x3x3xf32>) -> tensor<1x4x6x6xf32>
  func.return
}

// -----

// CHECK: the bias has shape [3], not [4]
func.func @main(%x: tensor<1x4x8x8xf32>, %w: tensor<4x4x1x1xf32>, %b: tensor<3xf32>) {
  %r = spat.conv2d_plan %x, %w, %b : (tensor<1x4x8x8xf32>, tensor<4x4x1x1xf32>, tensor<3xf32>) -> tensor<1x4x8x8xf32>
  func.return
}

// -----

// CHECK: the input must have rank 4
func.func @main(%x: tensor<4x4xf32>) {
  %r = spat.pool_plan max %x kernel [2, 2] : (tensor<4x4xf32>) -> tensor<3x3xf32>
  func.return
}

// -----

// CHECK: kernel must be 2 positive numbers
func.func @main(%x: tensor<1x1x4x4xf32>) {
  %r = spat.pool_plan max %x kernel [2] : (tensor<1x1x4x4xf32>) -> tensor<1x1x3x3xf32>
  func.return
}

// -----

// CHECK: the weight must be a matrix
func.func @main(%x: tensor<2x8xf32>, %w: tensor<8xf32>) {
  %r = spat.gemm_plan %x, %w : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x1xf32>
  func.return
}

// -----

// CHECK: the input has shape [2, 7], not [2, 8]
func.func @main(%x: tensor<2x7xf32>, %w: tensor<8x4xf32>) {
  %r = spat.gemm_plan %x, %w : (tensor<2x7xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: spat.gemm_plan: the result has shape [2, 5], not [2, 4]
func.func @main(%x: tensor<2x8xf32>, %w: tensor<8x4xf32>) {
  %r = spat.gemm_plan %x, %w : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x5xf32>
  func.return
}

// -----

// CHECK: the bias has shape [1, 4], not [4]
func.func @main(%x: tensor<2x8xf32>, %w: tensor<8x4xf32>, %b: tensor<1x4xf32>) {
  %r = spat.gemm_plan %x, %w, %b : (tensor<2x8xf32>, tensor<8x4xf32>, tensor<1x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: the operands must have at least rank 2
func.func @main(%x: tensor<8xf32>) {
  %r = spat.matmul_plan %x, %x : (tensor<8xf32>, tensor<8xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: the rows of both operands must be equally long
func.func @main(%x: tensor<2x8xf32>, %y: tensor<8x2xf32>) {
  %r = spat.matmul_plan %x, %y : (tensor<2x8xf32>, tensor<8x2xf32>) -> tensor<2x2xf32>
  func.return
}

// -----

// CHECK: spat.matmul_plan: the result has shape [3, 2], not [2, 3]
func.func @main(%x: tensor<2x8xf32>, %y: tensor<3x8xf32>) {
  %r = spat.matmul_plan %x, %y : (tensor<2x8xf32>, tensor<3x8xf32>) -> tensor<3x2xf32>
  func.return
}

// -----

// CHECK: the operands must have the same rank
func.func @main(%x: tensor<2x8xf32>, %y: tensor<8xf32>) {
  %r = spat.add_plan %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
  func.return
}

// -----

// CHECK: cannot broadcast [2, 8] and [2, 4]
func.func @main(%x: tensor<2x8xf32>, %y: tensor<2x4xf32>) {
  %r = spat.add_plan %x, %y : (tensor<2x8xf32>, tensor<2x4xf32>) -> tensor<2x8xf32>
  func.return
}

// -----

// CHECK: takes 2 inputs, not 1
func.func @main(%x: tensor<8xf32>) {
  %r = spat.elementwise_plan mul %x : (tensor<8xf32>) -> tensor<8xf32>
  func.return
}

// -----

// CHECK: spat.relu_plan: the result has shape [4], not [8]
func.func @main(%x: tensor<8xf32>) {
  %r = spat.relu_plan %x : (tensor<8xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: the input needs a channel axis
func.func @main(%x: tensor<8xf32>) {
  %r = spat.bias_add_plan %x, %x : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  func.return
}

// -----

// CHECK: the bias must be a scalar, C, 1xC or 1xCx1x1, with C = 3
func.func @main(%x: tensor<1x3x8x8xf32>, %b: tensor<8xf32>) {
  %r = spat.bias_add_plan %x, %b : (tensor<1x3x8x8xf32>, tensor<8xf32>) -> tensor<1x3x8x8xf32>
  func.return
}

// -----

// CHECK: there is no axis 2 in a tensor of rank 2
func.func @main(%x: tensor<2x8xf32>) {
  %r = spat.reduce_plan sum %x axes [2] : (tensor<2x8xf32>) -> tensor<2x1xf32>
  func.return
}

// -----

// CHECK: names an axis twice
func.func @main(%x: tensor<2x8xf32>) {
  %r = spat.reduce_plan sum %x axes [1, 1] : (tensor<2x8xf32>) -> tensor<2x1xf32>
  func.return
}

// -----

// CHECK: spat.reduce_plan: the result has shape [2], not [2, 1]
func.func @main(%x: tensor<2x8xf32>) {
  %r = spat.reduce_plan sum %x axes [1] : (tensor<2x8xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: there is no axis -1 in a tensor of rank 2
func.func @main(%x: tensor<2x8xf32>) {
  %r = spat.softmax_plan %x axis -1 : (tensor<2x8xf32>) -> tensor<2x8xf32>
  func.return
}

// -----

// CHECK: [0, 0] is no permutation of 2 axes
func.func @main(%x: tensor<2x8xf32>) {
  %r = spat.transpose_plan %x permutation [0, 0] : (tensor<2x8xf32>) -> tensor<2x2xf32>
  func.return
}

// -----

// CHECK: spat.transpose_plan: the result has shape [2, 8], not [8, 2]
func.func @main(%x: tensor<2x8xf32>) {
  %r = spat.transpose_plan %x permutation [1, 0] : (tensor<2x8xf32>) -> tensor<2x8xf32>
  func.return
}

// -----

// CHECK: turns 16 elements into 15
func.func @main(%x: tensor<2x8xf32>) {
  %r = spat.reshape_plan %x : (tensor<2x8xf32>) -> tensor<15xf32>
  func.return
}

// -----

// CHECK: an input has shape [3, 5], not [2, 5]
func.func @main(%x: tensor<2x3xf32>, %y: tensor<3x5xf32>) {
  %r = spat.concat_plan %x, %y axis 1 : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x8xf32>
  func.return
}

// -----

// CHECK: spat.concat_plan: the result has shape [9], not [8]
func.func @main(%x: tensor<3xf32>, %y: tensor<5xf32>) {
  %r = spat.concat_plan %x, %y axis 0 : (tensor<3xf32>, tensor<5xf32>) -> tensor<9xf32>
  func.return
}

// -----

// CHECK: needs at least one input
func.func @main() {
  %r = "spat.concat_plan"() <{axis = 0}> : () -> tensor<1xf32>
  func.return
}

// -----

// CHECK: indices must be from 0 to 3
func.func @main(%x: tensor<4xf32>) {
  %r = spat.gather_plan %x axis 0 indices [0 to 4] : (tensor<4xf32>) -> tensor<5xf32>
  func.return
}

// -----

// CHECK: spat.gather_plan: the result has shape [5], not [2]
func.func @main(%x: tensor<4xf32>) {
  %r = spat.gather_plan %x axis 0 indices [0, 1] : (tensor<4xf32>) -> tensor<5xf32>
  func.return
}

// -----

// CHECK: needs a low and a high pad for each axis
func.func @main(%x: tensor<4x4xf32>) {
  %r = spat.pad_plan %x low [1] high [1] : (tensor<4x4xf32>) -> tensor<6x6xf32>
  func.return
}

// -----

// CHECK: pads cannot be negative
func.func @main(%x: tensor<4xf32>) {
  %r = spat.pad_plan %x low [-1] high [1] : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: spat.pad_plan: the result has shape [4], not [6]
func.func @main(%x: tensor<4xf32>) {
  %r = spat.pad_plan %x low [1] high [1] : (tensor<4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: spat.softmax_plan: the result has shape [3], not [2]
func.func @main(%x: tensor<2xf32>) {
  %r = spat.softmax_plan %x axis 0 : (tensor<2xf32>) -> tensor<3xf32>
  func.return
}

// -----

// CHECK: spat.gather_plan: there is no axis 1 in a tensor of rank 1
func.func @main(%x: tensor<2xf32>) {
  %r = spat.gather_plan %x axis 1 indices [0] : (tensor<2xf32>) -> tensor<1xf32>
  func.return
}
