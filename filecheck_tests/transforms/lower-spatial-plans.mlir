// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p lower-spatial-plans | filecheck %s

// Patches: a lane reads a strip for each row of the kernel. Types become physical, the ports keep
// the order, and the ReLU gets the lanes and groups of its producer.
!in = tensor<1x2x4x4xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x3x4x4xf32, #spat.layout<nhwc_row_strip>>
func.func @patches(%x: !in) -> !out {
  %w = pim.constant #pim.values<[0.5]> : tensor<3x2x3x3xf32>
  %y = spat.conv2d_plan %x, %w pads [1, 1, 1, 1] {layer = "conv", mapping = #spat.mapping<"streamed-patch", replicas = 2, tile = 2>} : (!in, tensor<3x2x3x3xf32>) -> !out
  %z = spat.relu_plan %y {mapping = #spat.mapping<"follow-first">} : (!out) -> !out
  func.return %z : !out
}
// CHECK-LABEL: @patches(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x3xf32>
// CHECK-SAME: #pim.port<"input0", [1, 2, 4, 4], order [0, 2, 3, 1]>
// CHECK: tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0]
// CHECK: spat.graph_compute_batch %lane = 0 to 8 groups [(0, 1) x 4] [%bank = %weights : tensor<1x18x3xf32>] {{.*}}layer = "conv"
// CHECK-COUNT-3: tensor.extract_slice %in[0, %{{.*}}, %{{.*}}, 0] [1, 1, 4, 2]
// CHECK: spat.vmm {{.*}} (tensor<18xf32>, tensor<18x3xf32>)
// CHECK: spat.parallel_insert_slice {{.*}} [1, 1, 2, 3]
// CHECK: spat.graph_compute_batch %{{.*}} = 0 to 8 groups [(0, 1) x 4]
// CHECK: spat.relu

// -----

// Input-stationary: one matrix of channels x taps, and a second batch for the sums. A last tile
// that reaches past the image is cropped.
!image = tensor<1x2x4x5xf32, #spat.layout<nhwc_row_strip>>
func.func @stationary(%x: !image) -> !image {
  %w = pim.constant #pim.values<[0.5]> : tensor<2x2x3x3xf32>
  %y = spat.conv2d_plan %x, %w pads [1, 1, 1, 1] {mapping = #spat.mapping<"input-stationary", replicas = 2, tile = 3>} : (!image, tensor<2x2x3x3xf32>) -> !image
  func.return %y : !image
}
// CHECK-LABEL: @stationary
// CHECK: spat.graph_compute_batch {{.*}} = 0 to 8 groups [(0, 1) x 4] [%bank = %weights : tensor<1x2x18xf32>]
// CHECK: spat.vmm
// CHECK: spat.graph_compute_batch {{.*}} = 0 to 8 groups [(0, 1) x 4] (
// CHECK-COUNT-3: spat.vadd
// CHECK: tensor.extract_slice {{.*}} : tensor<1x4x6x2xf32> to tensor<1x4x5x2xf32>

// -----

// Six parts of K are added in a tree of two levels, and the bias after that.
func.func @tree(%x: tensor<1x768xf32>) -> tensor<1x4xf32> {
  %w = pim.constant #pim.values<[0.5]> : tensor<768x4xf32>
  %b = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %y = spat.gemm_plan %x, %w, %b {mapping = #spat.mapping<"streamed-patch", input_parts = 6>} : (tensor<1x768xf32>, tensor<768x4xf32>, tensor<4xf32>) -> tensor<1x4xf32>
  func.return %y : tensor<1x4xf32>
}
// CHECK-LABEL: @tree
// CHECK: = 0 to 6 groups [0 to 5] [%bank = %weights : tensor<6x128x4xf32>]
// CHECK: = 0 to 2 groups [0, 3]
// CHECK-COUNT-2: spat.vadd
// CHECK: %bias = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]>
// CHECK: = 0 to 1 groups [0]
// CHECK-COUNT-2: spat.vadd

// -----

// A spare crossbar row holds the bias.
func.func @bias_row(%x: tensor<1x2xf32>) -> tensor<1x512xf32> {
  %w = pim.constant #pim.values<[0.5]> : tensor<2x512xf32>
  %b = pim.constant #pim.values<[2.0]> : tensor<512xf32>
  %y = spat.gemm_plan %x, %w, %b {mapping = #spat.mapping<"streamed-patch">} : (tensor<1x2xf32>, tensor<2x512xf32>, tensor<512xf32>) -> tensor<1x512xf32>
  func.return %y : tensor<1x512xf32>
}
// CHECK-LABEL: @bias_row
// CHECK: spat.vmm {{.*}} (tensor<3xf32>, tensor<3x512xf32>)
// CHECK-NOT: spat.vadd

// -----

// Rearranging plans become views. Only a change of layout moves data.
func.func @views(%x: tensor<2x3xf32>, %y: tensor<2x2xf32>) -> tensor<2x3xf32, #spat.layout<[1, 0]>> {
  %c = spat.concat_plan %x, %y {axis = 1 : i64} : (tensor<2x3xf32>, tensor<2x2xf32>) -> tensor<2x5xf32>
  %g = spat.gather_plan %c {axis = 1 : i64, indices = array<i64: 3, 4, 0>} : (tensor<2x5xf32>) -> tensor<2x3xf32>
  %m = spat.materialize_layout %g {mapping = #spat.mapping<"spread", tile = 64>} : tensor<2x3xf32> to tensor<2x3xf32, #spat.layout<[1, 0]>>
  func.return %m : tensor<2x3xf32, #spat.layout<[1, 0]>>
}
// CHECK-LABEL: @views
// CHECK-NEXT: spat.blueprint fragment_assembly %x, %y {{.*}} offsets [0, 0] [0, 3] sizes [2, 2] [3, 2]
// CHECK-NEXT: spat.blueprint fragment_assembly {{.*}} source [3, 0] offsets [0, 0] [0, 2] sizes [2, 2] [2, 1]
// CHECK: spat.transpose {{.*}} : tensor<2x3xf32> to tensor<3x2xf32>

// -----

// A clamp at an integer needs no constant, and a reduction runs in levels.
func.func @clamp_and_reduce(%x: tensor<4x8xf32>) -> tensor<1x8xf32> {
  %six = pim.constant #pim.values<[6.0]> : tensor<1x1xf32>
  %c = spat.elementwise_plan min %x, %six {mapping = #spat.mapping<"spread", replicas = 2, tile = 16>} : (tensor<4x8xf32>, tensor<1x1xf32>) -> tensor<4x8xf32>
  %y = spat.reduce_plan max %c {axes = array<i64: 0>, mapping = #spat.mapping<"follow-first", tile = 64>} : (tensor<4x8xf32>) -> tensor<1x8xf32>
  func.return %y : tensor<1x8xf32>
}
// CHECK-LABEL: @clamp_and_reduce
// CHECK: spat.at_most %{{.*}}, 6
// CHECK: = 0 to 2 groups [0, 1]
// CHECK: spat.vmax
// CHECK: = 0 to 1 groups [1]
// CHECK: spat.vmax

// -----

func.func @unplanned(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = spat.relu_plan %x : (tensor<8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}
// CHECK: spat.relu_plan: it has no mapping; run spatial-plan-resources first

// -----

func.func @wrong_layout(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32> {
  %y = spat.pool_plan max %x kernel [2, 2] strides [2, 2] : (tensor<1x2x4x4xf32>) -> tensor<1x2x2x2xf32>
  func.return %y : tensor<1x2x2x2xf32>
}
// CHECK: spat.pool_plan: cannot work in these layouts; run spatial-layout-planning first

// -----

func.func @variable_weight(%x: tensor<1x2xf32>, %w: tensor<2x2xf32>) -> tensor<1x2xf32> {
  %y = spat.gemm_plan %x, %w {mapping = #spat.mapping<"streamed-patch">} : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  func.return %y : tensor<1x2xf32>
}
// CHECK: spat.gemm_plan: its weight must be a constant

// -----

func.func @idle_parts(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
  %y = spat.gemm_plan %x, %w {mapping = #spat.mapping<"streamed-patch", output_parts = 2000000000>} : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  func.return %y : tensor<4x8xf32>
}
// CHECK: the mapping's output_parts is 2000000000, and this layer can use at most 8

// -----

func.func @no_patches(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
  %y = spat.gemm_plan %x, %w {mapping = #spat.mapping<"input-stationary", patch_parts = 2>} : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  func.return %y : tensor<4x8xf32>
}
// CHECK: input-stationary builds no patches

// -----

func.func @foreign_strategy(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %y = spat.relu_plan %x {mapping = #spat.mapping<"im2col">} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  func.return %y : tensor<4x8xf32>
}
// CHECK: it has no strategy 'im2col'; use spread, follow-first, follow-second

// -----

// A chain of followers is one batch, which reads each input once. It ends at a result with a second
// user, and before a plan that needs another tensor.
!row = tensor<1x8xf32>
#follow = #spat.mapping<"follow-first">
func.func @chain(%x: !row, %y: !row, %z: !row) -> (!row, !row) {
  %a = spat.add_plan %x, %y {mapping = #spat.mapping<"spread", tile = 8>} : (!row, !row) -> !row
  %b = spat.elementwise_plan tanh %a {mapping = #follow} : (!row) -> !row
  %c = spat.add_plan %b, %y {mapping = #follow} : (!row, !row) -> !row
  %d = spat.relu_plan %c {mapping = #follow} : (!row) -> !row
  %e = spat.add_plan %d, %z {mapping = #follow} : (!row, !row) -> !row
  func.return %c, %e : !row, !row
}
// CHECK-LABEL: @chain
// CHECK: spat.graph_compute_batch
// CHECK-NEXT: %[[X:.*]] = tensor.extract_slice
// CHECK-NEXT: %[[Y:.*]] = tensor.extract_slice
// CHECK-NEXT: %[[A:.*]] = spat.vadd %[[X]], %[[Y]]
// CHECK-NEXT: %[[B:.*]] = spat.tanh %[[A]]
// CHECK-NEXT: spat.vadd %[[B]], %[[Y]]
// CHECK-NEXT: spat.in_parallel
// CHECK: spat.relu
// CHECK-NEXT: spat.in_parallel
// CHECK: spat.vadd
