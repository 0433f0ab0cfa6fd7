// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p spatial-plan-resources | filecheck %s
// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p spatial-plan-resources,spatial-plan-resources | filecheck %s

// A deep layer is input-stationary, on every core, and its ReLU runs on the same lanes.
!image = tensor<1x128x8x8xf32, #spat.layout<nhwc_row_strip>>
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 4>} {
  func.func @deep(%x: !image) -> !image {
    %w = pim.constant #pim.values<[0.5]> : tensor<128x128x3x3xf32>
    %y = spat.conv2d_plan %x, %w pads [1, 1, 1, 1] : (!image, tensor<128x128x3x3xf32>) -> !image
    %z = spat.relu_plan %y : (!image) -> !image
    func.return %z : !image
  }
}
// CHECK-LABEL: @deep
// CHECK: spat.conv2d_plan {{.*}}#spat.mapping<"input-stationary-shared", replicas = 4, tile = 2>{{.*}}why = "best trade {{.*}} on each of 4 groups; streamed-patch
// CHECK-NEXT: spat.relu_plan {{.*}}#spat.mapping<"follow-first"

// -----

// A residual sum follows the branch that ends last. A mapping that is there stays.
!row = tensor<1x8xf32>
func.func @residual(%x: !row) -> !row {
  %w = pim.constant #pim.values<[0.5]> : tensor<8x8xf32>
  %a = spat.gemm_plan %x, %w {mapping = #spat.mapping<"streamed-patch", output_parts = 2>} : (!row, tensor<8x8xf32>) -> !row
  %b = spat.gemm_plan %a, %w : (!row, tensor<8x8xf32>) -> !row
  %y = spat.add_plan %a, %b : (!row, !row) -> !row
  func.return %y : !row
}
// CHECK-LABEL: @residual
// CHECK: %a = {{.*}}#spat.mapping<"streamed-patch", output_parts = 2>
// CHECK-NEXT: %b = {{.*}}#spat.mapping<"streamed-patch">
// CHECK-NEXT: %y = {{.*}}#spat.mapping<"follow-second"

// -----

// A matrix larger than a core is cut, and `auto_cores` grows the chip.
builtin.module attributes {
  pim.target = #pim.target<"rram144", cores = 1, crossbar_size = [16, 16], crossbar_count = 1>,
  pim.options = {auto_cores = true}
} {
  func.func @grown(%x: tensor<1x32xf32>) -> tensor<1x32xf32> {
    %w = pim.constant #pim.values<[0.5]> : tensor<32x32xf32>
    %y = spat.gemm_plan %x, %w : (tensor<1x32xf32>, tensor<32x32xf32>) -> tensor<1x32xf32>
    func.return %y : tensor<1x32xf32>
  }
}
// CHECK: #pim.target<"rram144", cores = 6,
// CHECK: spat.gemm_plan {{.*}}_parts = 2, output_parts = 2>

// -----

builtin.module attributes {pim.target = #pim.target<"rram144", cores = 3, crossbar_size = [16, 16], crossbar_count = 1>} {
  func.func @too_large(%x: tensor<1x32xf32>) -> tensor<1x32xf32> {
    %w = pim.constant #pim.values<[0.5]> : tensor<32x32xf32>
    %y = spat.gemm_plan %x, %w : (tensor<1x32xf32>, tensor<32x32xf32>) -> tensor<1x32xf32>
    func.return %y : tensor<1x32xf32>
  }
}
// CHECK: the network does not fit: it needs 4 crossbars of 16x16, which take 4 cores; the chip has 3, {{.*}} Use --cores auto, or raise --crossbar-count

// -----

!image = tensor<1x2x4x4xf32, #spat.layout<nhwc_row_strip>>
builtin.module attributes {pim.options = {conv_lowering = "depthwise"}} {
  func.func @forced(%x: !image) -> !image {
    %w = pim.constant #pim.values<[0.5]> : tensor<2x2x1x1xf32>
    %y = spat.conv2d_plan %x, %w {layer = "mix"} : (!image, tensor<2x2x1x1xf32>) -> !image
    func.return %y : !image
  }
}
// CHECK: layer 'mix': spat.conv2d_plan: depthwise cannot apply: each group has 2 input channels, not one
