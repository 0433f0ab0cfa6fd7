// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: spat.requantize_plan: cannot broadcast its first input
func.func @main(%x: tensor<1xi16>) {
  %m = pim.constant #pim.integers<[3]> : tensor<2xi8>
  %r = spat.requantize_plan %x, %m low 0 high 7 : (tensor<1xi16>, tensor<2xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.requantize_plan: all but its first input must be constants
func.func @main(%x: tensor<2xi16>, %m: tensor<1xi8>) {
  %r = spat.requantize_plan %x, %m low 0 high 7 : (tensor<2xi16>, tensor<1xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.requantize_plan: low cannot be above high
func.func @main(%x: tensor<2xi16>) {
  %m = pim.constant #pim.integers<[3]> : tensor<1xi8>
  %r = spat.requantize_plan %x, %m low 7 high 0 : (tensor<2xi16>, tensor<1xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.requantize_plan: takes and gives only integers
func.func @main(%x: tensor<2xi16>) {
  %m = pim.constant #pim.integers<[3]> : tensor<1xi8>
  %r = spat.requantize_plan %x, %m low 0 high 7 : (tensor<2xi16>, tensor<1xi8>) -> tensor<2xf32>
  func.return
}

// -----

// CHECK: spat.requantize_plan: its shift must be from 0 to 63
func.func @main(%x: tensor<2xi16>) {
  %m = pim.constant #pim.integers<[3]> : tensor<1xi8>
  %r = spat.requantize_plan %x, %m shift 64 low 0 high 7 : (tensor<2xi16>, tensor<1xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.requantize_plan: high is 255, which is no i8
func.func @main(%x: tensor<2xi16>) {
  %m = pim.constant #pim.integers<[3]> : tensor<1xi8>
  %r = spat.requantize_plan %x, %m low 0 high 255 : (tensor<2xi16>, tensor<1xi8>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.quantize_plan: takes and gives only f32
func.func @main(%x: tensor<2xf32>) {
  %c = pim.constant #pim.values<[1.0]> : tensor<1xf32>
  %r = spat.quantize_plan %x, %c, %c low 0 high 7 : (tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.pool_plan: only integers take a pad_value
func.func @main(%x: tensor<1x1x2x2xf32>) {
  %r = spat.pool_plan max %x kernel [1, 1] {pad_value = 1 : i64} : (tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32>
  func.return
}

// -----

// CHECK: spat.pool_plan: its pad_value is 128, which is no i8
func.func @main(%x: tensor<1x1x2x2xi8>) {
  %r = spat.pool_plan max %x kernel [1, 1] {pad_value = 128 : i64} : (tensor<1x1x2x2xi8>) -> tensor<1x1x2x2xi8>
  func.return
}

// -----

// CHECK: spat.drop_bytes: the result has shape [3], not [2]
func.func @main(%x: tensor<2xi32>) {
  %r = spat.drop_bytes %x, 1 : tensor<2xi32> to tensor<3xi8>
  func.return
}

// -----

// CHECK: spat.drop_bytes: takes and gives only integers
func.func @main(%x: tensor<2xf32>) {
  %r = spat.drop_bytes %x, 1 : tensor<2xf32> to tensor<2xi8>
  func.return
}

// -----

// CHECK: spat.drop_bytes: cannot drop 3 of 4 bytes, and keep 2
func.func @main(%x: tensor<2xi32>) {
  %r = spat.drop_bytes %x, 3 : tensor<2xi32> to tensor<2xi16>
  func.return
}

// -----

// CHECK: spat.drop_bytes: the input's 3 bytes must be a multiple of the result's 2
func.func @main(%x: tensor<2xi24>) {
  %r = spat.drop_bytes %x, 1 : tensor<2xi24> to tensor<2xi16>
  func.return
}
