// RUN: ROUNDTRIP

// Defaults are left out, and long lists are compressed.
func.func @plans(%x: tensor<1x4x8x8xf32>, %w: tensor<4x2x3x3xf32>) {
  // CHECK: spat.conv2d_plan %x, %w pads [1, 1, 1, 1] group 2 {mapping = #spat.mapping<"im2col", replicas = 2>} :
  %conv = spat.conv2d_plan %x, %w group 2 strides [1, 1] pads [1 x 4] {mapping = #spat.mapping<"im2col", replicas = 2, tile = 1>}
      : (tensor<1x4x8x8xf32>, tensor<4x2x3x3xf32>) -> tensor<1x4x8x8xf32>
  // CHECK: spat.pool_plan mean %x kernel [2, 2] dilations [1, 2] :
  %pool = spat.pool_plan mean %x kernel [2, 2] dilations [1, 2] : (tensor<1x4x8x8xf32>) -> tensor<1x4x7x6xf32>
  // CHECK: spat.gather_plan %x axis 3 indices [7 to 1 by -2, 0 x 4, 5] :
  %picked = spat.gather_plan %x axis 3 indices [7, 5, 3, 1, 0, 0, 0, 0, 5] : (tensor<1x4x8x8xf32>) -> tensor<1x4x8x9xf32>
  // CHECK: spat.gather_plan %x axis 3 indices [(0 to 7) x 2] :
  %tiled = spat.gather_plan %x axis 3 indices [0 to 7, 0 to 7] : (tensor<1x4x8x8xf32>) -> tensor<1x4x8x16xf32>
  // CHECK: spat.pad_plan %x low [0, 0, 0, 1] high [0, 0, 0, 0] value -inf :
  %low = spat.pad_plan %x low [0, 0, 0, 1] high [0 x 4] value -inf : (tensor<1x4x8x8xf32>) -> tensor<1x4x8x9xf32>
  // CHECK: spat.pad_plan %x low [0, 0, 0, 1] high [0, 0, 0, 0] :
  %zero = spat.pad_plan %x low [0, 0, 0, 1] high [0 x 4] value 0 : (tensor<1x4x8x8xf32>) -> tensor<1x4x8x9xf32>
  func.return
}

// -----

func.func @fragments(%a: tensor<1x8xf32>, %b: tensor<100x8xf32>) {
  // CHECK: spat.blueprint fragment_assembly %a, %a, %a disjoint partial operand [0, 1, 2] source [0, 0, 0] offsets [0, 2, 4] [0, 0, 0] sizes [1, 1, 1] [8, 8, 8] : tensor<1x8xf32> x 3 -> tensor<5x8xf32>
  %rows = spat.blueprint fragment_assembly %a, %a, %a disjoint partial
      operand [0 to 2] source [0 x 3] offsets [0 to 4 by 2] [0 x 3] sizes [1 x 3] [8 x 3]
      : tensor<1x8xf32>, tensor<1x8xf32> x 2 -> tensor<5x8xf32>
  // CHECK: spat.blueprint view %b disjoint complete map "rows" operand [0 x 100] source [0 to 792 by 8] offsets [0 to 99] [0 x 100] sizes [1 x 100] [8 x 100] :
  %view = spat.blueprint view %b disjoint complete map "rows"
      operand [0 x 100] source [0 to 792 by 8] offsets [0 to 99] [0 x 100] sizes [1 x 100] [8 x 100]
      : tensor<100x8xf32> -> tensor<100x8xf32, #spat.layout<fragmented>>
  func.return
}

// -----

func.func @phases(%a: tensor<8xf32>) {
  // CHECK: spat.scheduled_compute_batch %lane = 0 to 8 cores [0 to 14 by 2] (%x = %a : tensor<8xf32>) attributes {layer = "a"} {
  // CHECK-NEXT: spat.block_yield %x : tensor<8xf32> to ^[[NEXT:.*]]
  // CHECK-NEXT: ^[[NEXT]](%y: tensor<8xf32>):
  // CHECK-NEXT: spat.block_yield
  spat.scheduled_compute_batch %lane = 0 to 8 cores [0, 2, 4, 6, 8, 10, 12, 14] (%x = %a : tensor<8xf32>) attributes {layer = "a"} {
    spat.block_yield %x : tensor<8xf32> to ^next
  ^next(%y: tensor<8xf32>):
    spat.block_yield
  }
  func.return
}

// -----

// Result types may stand in parentheses, as those of a function do.
// CHECK: spat.graph_compute (%x = %a : tensor<2xf32>) -> tensor<2xf32> x 2 {
func.func @parentheses(%a: tensor<2xf32>) {
  %r:2 = spat.graph_compute (%x = %a : tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
    spat.yield %x, %x : tensor<2xf32>, tensor<2xf32>
  }
  func.return
}

func.func @phases(%x: tensor<8xf32>) {
  // CHECK: #spat.mapping<"im2col", replicas = 2, phase = 1, resident = 1>
  "test.op"() {a = #spat.mapping<"im2col", replicas = 2, phase = 1, resident = 1>} : () -> ()
  // CHECK: spat.graph_compute groups [3] phases [2] (
  spat.graph_compute groups [3] phases [2] (%v = %x : tensor<8xf32>) {
    spat.yield
  }
  func.return
}
