// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the matrix must have two axes
func.func @main(%a: tensor<8xf32>, %b: tensor<8xf32>) {
  %r = spat.vmm %a, %b : (tensor<8xf32>, tensor<8xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: the vector has shape [2, 8], not [1, 8]
func.func @main(%a: tensor<2x8xf32>, %b: tensor<8x4xf32>) {
  %r = spat.vmm %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  func.return
}

// -----

// CHECK: spat.vmm: the result has shape [5], not [4]
func.func @main(%a: tensor<8xf32>, %b: tensor<8x4xf32>) {
  %r = spat.vmm %a, %b : (tensor<8xf32>, tensor<8x4xf32>) -> tensor<5xf32>
  func.return
}

// -----

// CHECK: a 100000x4 matrix does not fit one array group
func.func @main(%a: tensor<100000xf32>, %b: tensor<100000x4xf32>) {
  %r = spat.vmm %a, %b : (tensor<100000xf32>, tensor<100000x4xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: spat.vadd: operand 'rhs'
func.func @main(%a: tensor<8xf32>, %b: tensor<4xf32>) {
  %r = "spat.vadd"(%a, %b) : (tensor<8xf32>, tensor<4xf32>) -> tensor<8xf32>
  func.return
}

// -----

// CHECK: needs at least one axis
func.func @main(%a: tensor<f32>) {
  %r = spat.softmax %a : tensor<f32>
  func.return
}

// -----

// CHECK: takes 2 inputs
func.func @main(%a: tensor<8xf32>) {
  %r = spat.vvdmul %a : (tensor<8xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: the second input has shape [4], not [8]
func.func @main(%a: tensor<8xf32>, %b: tensor<4xf32>) {
  %r = spat.vvdmul %a, %b : (tensor<8xf32>, tensor<4xf32>) -> tensor<1xf32>
  func.return
}

// -----

// CHECK: gives a single element
func.func @main(%a: tensor<8xf32>) {
  %r = spat.vavg %a : (tensor<8xf32>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: cannot broadcast [2] to [8]
func.func @main(%a: tensor<2xf32>) {
  %r = spat.broadcast %a : tensor<2xf32> to tensor<8xf32>
  func.return
}

// -----

// CHECK: [1] is no permutation of 2 axes
func.func @main(%a: tensor<2x8xf32>) {
  %r = spat.transpose %a [1] : tensor<2x8xf32> to tensor<8xf32>
  func.return
}

// -----

// CHECK: there is no axis 1 in a tensor of rank 1
func.func @main(%a: tensor<2xf32>) {
  %r = spat.concat %a, %a axis 1 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  func.return
}

// -----

// CHECK: takes a matrix
func.func @main(%a: tensor<8xf32>) {
  %r = spat.extract_rows %a : tensor<8xf32> -> tensor<1x8xf32>
  func.return
}

// -----

// CHECK: gives 2 results for 3 rows
func.func @main(%a: tensor<3x8xf32>) {
  %r:2 = spat.extract_rows %a : tensor<3x8xf32> -> tensor<1x8xf32> x 2
  func.return
}

// -----

// CHECK: a row has shape [8], not [1, 8]
func.func @main(%a: tensor<1x8xf32>) {
  %r = spat.extract_rows %a : tensor<1x8xf32> -> tensor<8xf32>
  func.return
}

// -----

// CHECK: spat.broadcast: cannot broadcast [1] to [2, 2]
func.func @main(%x: tensor<1xf32>) {
  %r = "spat.broadcast"(%x) : (tensor<1xf32>) -> tensor<2x2xf32>
  func.return
}
