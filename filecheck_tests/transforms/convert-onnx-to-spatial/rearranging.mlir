// RUN: pimdsl-opt %s --split-input-file -p convert-onnx-to-spatial | filecheck %s

func.func @Reshape(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %r = onnx.Reshape %x {shape = array<i64: 3, 2>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  func.return %r : tensor<3x2xf32>
}
// CHECK-LABEL: @Reshape(
// CHECK-NEXT: %r = spat.reshape_plan %x : (tensor<2x3xf32>) -> tensor<3x2xf32>
// CHECK-NEXT: func.return %r : tensor<3x2xf32>

// -----

func.func @Flatten(%x: tensor<1x2x2x2xf32>) -> tensor<1x8xf32> {
  %r = onnx.Flatten %x : (tensor<1x2x2x2xf32>) -> tensor<1x8xf32>
  func.return %r : tensor<1x8xf32>
}
// CHECK-LABEL: @Flatten(
// CHECK-NEXT: %r = spat.reshape_plan %x : (tensor<1x2x2x2xf32>) -> tensor<1x8xf32>
// CHECK-NEXT: func.return %r : tensor<1x8xf32>

// -----

func.func @Transpose(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %r = onnx.Transpose %x {perm = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  func.return %r : tensor<3x2xf32>
}
// CHECK-LABEL: @Transpose(
// CHECK-NEXT: %r = spat.transpose_plan %x permutation [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
// CHECK-NEXT: func.return %r : tensor<3x2xf32>

// -----

func.func @Concat(%x: tensor<2x3xf32>, %y: tensor<2x1xf32>) -> tensor<2x4xf32> {
  %r = onnx.Concat %x, %y {axis = 1 : i64} : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
  func.return %r : tensor<2x4xf32>
}
// CHECK-LABEL: @Concat(
// CHECK-NEXT: %r = spat.concat_plan %x, %y axis 1 : (tensor<2x3xf32>, tensor<2x1xf32>) -> tensor<2x4xf32>
// CHECK-NEXT: func.return %r : tensor<2x4xf32>

// -----

func.func @Slice(%x: tensor<2x4xf32>) -> tensor<2x2xf32> {
  %r = onnx.Slice %x {starts = array<i64: 0, 3>, ends = array<i64: 2, -1>, steps = array<i64: 1, -2>} : (tensor<2x4xf32>) -> tensor<2x2xf32>
  func.return %r : tensor<2x2xf32>
}
// CHECK-LABEL: @Slice(
// CHECK-NEXT: %r = spat.gather_plan %x axis 1 indices [3, 1] : (tensor<2x4xf32>) -> tensor<2x2xf32>
// CHECK-NEXT: func.return %r : tensor<2x2xf32>

// -----

func.func @Gather(%x: tensor<2x3xf32>) -> tensor<3x3xf32> {
  %r = onnx.Gather %x {indices = array<i64: -1, 0, 0>} : (tensor<2x3xf32>) -> tensor<3x3xf32>
  func.return %r : tensor<3x3xf32>
}
// CHECK-LABEL: @Gather(
// CHECK-NEXT: %r = spat.gather_plan %x axis 0 indices [1, 0, 0] : (tensor<2x3xf32>) -> tensor<3x3xf32>
// CHECK-NEXT: func.return %r : tensor<3x3xf32>

// -----

func.func @Pad(%x: tensor<2x3xf32>) -> tensor<2x6xf32> {
  %r = onnx.Pad %x {pads = array<i64: 0, 1, 0, 2>, constant_value = 5.000000e-01 : f32} : (tensor<2x3xf32>) -> tensor<2x6xf32>
  func.return %r : tensor<2x6xf32>
}
// CHECK-LABEL: @Pad(
// CHECK-NEXT: %r = spat.pad_plan %x low [0, 1] high [0, 2] value 0.5 : (tensor<2x3xf32>) -> tensor<2x6xf32>
// CHECK-NEXT: func.return %r : tensor<2x6xf32>

// -----

// The other modes repeat elements, so they are gathers.
func.func @Pad_reflect(%x: tensor<2x3xf32>) -> tensor<2x5xf32> {
  %r = onnx.Pad %x {pads = array<i64: 0, 1, 0, 1>, mode = "reflect"} : (tensor<2x3xf32>) -> tensor<2x5xf32>
  func.return %r : tensor<2x5xf32>
}
// CHECK-LABEL: @Pad_reflect(
// CHECK-NEXT: %r = spat.gather_plan %x axis 1 indices [1, 0, 1, 2, 1] : (tensor<2x3xf32>) -> tensor<2x5xf32>
// CHECK-NEXT: func.return %r : tensor<2x5xf32>

// -----

func.func @Tile(%x: tensor<2x3xf32>) -> tensor<2x6xf32> {
  %r = onnx.Tile %x {repeats = array<i64: 1, 2>} : (tensor<2x3xf32>) -> tensor<2x6xf32>
  func.return %r : tensor<2x6xf32>
}
// CHECK-LABEL: @Tile(
// CHECK-NEXT: %r = spat.gather_plan %x axis 1 indices [(0, 1, 2) x 2] : (tensor<2x3xf32>) -> tensor<2x6xf32>
// CHECK-NEXT: func.return %r : tensor<2x6xf32>

// -----

func.func @Expand(%x: tensor<3xf32>) -> tensor<2x3xf32> {
  %r = onnx.Expand %x {shape = array<i64: 2, 1>} : (tensor<3xf32>) -> tensor<2x3xf32>
  func.return %r : tensor<2x3xf32>
}
// CHECK-LABEL: @Expand(
// CHECK-NEXT: %0 = spat.reshape_plan %x : (tensor<3xf32>) -> tensor<1x3xf32>
// CHECK-NEXT: %r = spat.gather_plan %0 axis 0 indices [0, 0] : (tensor<1x3xf32>) -> tensor<2x3xf32>
// CHECK-NEXT: func.return %r : tensor<2x3xf32>

// -----

func.func @DepthToSpace(%x: tensor<1x4x2x2xf32>) -> tensor<1x1x4x4xf32> {
  %r = onnx.DepthToSpace %x {blocksize = 2 : i64} : (tensor<1x4x2x2xf32>) -> tensor<1x1x4x4xf32>
  func.return %r : tensor<1x1x4x4xf32>
}
// CHECK-LABEL: @DepthToSpace(
// CHECK-NEXT: %0 = spat.reshape_plan %x : (tensor<1x4x2x2xf32>) -> tensor<2x2x2x2xf32>
// CHECK-NEXT: %1 = spat.transpose_plan %0 permutation [2, 0, 3, 1] : (tensor<2x2x2x2xf32>) -> tensor<2x2x2x2xf32>
// CHECK-NEXT: %r = spat.reshape_plan %1 : (tensor<2x2x2x2xf32>) -> tensor<1x1x4x4xf32>
// CHECK-NEXT: func.return %r : tensor<1x1x4x4xf32>

// -----

func.func @SpaceToDepth(%x: tensor<1x2x2x2xf32>) -> tensor<1x8x1x1xf32> {
  %r = onnx.SpaceToDepth %x {blocksize = 2 : i64} : (tensor<1x2x2x2xf32>) -> tensor<1x8x1x1xf32>
  func.return %r : tensor<1x8x1x1xf32>
}
// CHECK-LABEL: @SpaceToDepth(
// CHECK-NEXT: %0 = spat.reshape_plan %x : (tensor<1x2x2x2xf32>) -> tensor<2x4xf32>
// CHECK-NEXT: %1 = spat.transpose_plan %0 permutation [1, 0] : (tensor<2x4xf32>) -> tensor<4x2xf32>
// CHECK-NEXT: %r = spat.reshape_plan %1 : (tensor<4x2xf32>) -> tensor<1x8x1x1xf32>
// CHECK-NEXT: func.return %r : tensor<1x8x1x1xf32>
