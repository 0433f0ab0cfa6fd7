// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: needs at least one axis and one fragment
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [] source [] offsets [] sizes []
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: needs static shapes that are not empty
func.func @main(%a: tensor<?xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [0] sizes [4]
      : tensor<?xf32> -> tensor<4xf32>
  func.return
}

// -----

// CHECK: [4294967296] is more than a chip can address
func.func @main(%a: tensor<4294967296xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [0] sizes [4]
      : tensor<4294967296xf32> -> tensor<4xf32>
  func.return
}

// -----

// CHECK: its operands must have the result's rank
func.func @main(%a: tensor<2x2xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [0] sizes [4]
      : tensor<2x2xf32> -> tensor<4xf32>
  func.return
}

// -----

// CHECK: needs a source for each of its 1 fragments
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [] offsets [0] [0] sizes [4] [4]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: needs offsets for 2 axes of 1 fragments
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [0] sizes [4] [4]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: strides must be 1
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [0] [0] sizes [4] [4] strides [1] [2]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: sizes must be positive
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [0] [0] sizes [4] [0]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: names an operand that it lacks
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [1] source [0] offsets [0] [0] sizes [4] [4]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: every operand must contribute a fragment
func.func @main(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a, %b disjoint complete
      operand [0] source [0] offsets [0] [0] sizes [4] [4]
      : tensor<4x4xf32> x 2 -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: fragment 1 lies outside the result
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0, 0] source [0, 0] offsets [0, 3] [0, 0] sizes [2, 2] [4, 4]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: fragment 0 lies outside the result
func.func @main(%a: tensor<4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [9223372036854775807] sizes [4]
      : tensor<4xf32> -> tensor<4xf32>
  func.return
}

// -----

// CHECK: fragment 0 lies outside its operand
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [1] offsets [0] [0] sizes [2] [4]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: fragments (0, 1) overlap, but must be disjoint
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0, 0] source [0, 0] offsets [0, 0] [0, 1] sizes [4, 4] [2, 2]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: covers 8 of 16 elements, so is not complete
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint fragment_assembly %a disjoint complete
      operand [0] source [0] offsets [0] [0] sizes [2] [4]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}

// -----

// CHECK: a view has one operand of its own shape, and leaves every element in its place
func.func @main(%a: tensor<4x4xf32>) {
  %r = spat.blueprint view %a disjoint complete
      operand [0, 0] source [8, 0] offsets [0, 2] [0, 0] sizes [2, 2] [4, 4]
      : tensor<4x4xf32> -> tensor<4x4xf32>
  func.return
}
