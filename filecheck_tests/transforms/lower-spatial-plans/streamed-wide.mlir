// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// A pack may outgrow a crossbar. Three positions of two channels make an 8x6 matrix, which on 4x4
// crossbars is two array groups of two crossbars each: two calls, whose sums are added.
!in = tensor<1x1x2x4xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x2x1x3xf32, #spat.layout<nhwc_row_strip>>
builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_size = [4, 4]>} {
  func.func @conv(%x: !in) -> !out {
    %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<2x1x2x2xf32>
    %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"streamed-wide", tile = 3, pack = 3>}
        : (!in, tensor<2x1x2x2xf32>) -> !out
    func.return %y : !out
  }
}

// CHECK:               func.func @conv(%x: tensor<1x2x4x1xf32>) -> tensor<1x1x3x2xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 5.0, 0.0, 0.0, 0.0, 0.0, 2.0, 6.0, 1.0, 5.0, 0.0, 0.0, 0.0, 0.0, 2.0, 6.0, 1.0, 5.0, 0.0, 0.0, 0.0, 0.0, 2.0, 6.0, 3.0, 7.0, 0.0, 0.0, 0.0, 0.0, 4.0, 8.0, 3.0, 7.0, 0.0, 0.0, 0.0, 0.0, 4.0, 8.0, 3.0, 7.0, 0.0, 0.0, 0.0, 0.0, 4.0, 8.0]> : tensor<2x4x6xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x3x2xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<2x4x6xf32>] (%in = %x : tensor<1x2x4x1xf32>) shared_outs(%out = %0 : tensor<1x1x3x2xf32>) {
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 4, 1] [1, 1, 1, 1] : tensor<1x2x4x1xf32> to tensor<4x1xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<4x1xf32> into tensor<4xf32>
// CHECK-NEXT:              %4 = tensor.extract_slice %in[0, 1, 0, 0] [1, 1, 4, 1] [1, 1, 1, 1] : tensor<1x2x4x1xf32> to tensor<4x1xf32>
// CHECK-NEXT{LITERAL}:     %5 = tensor.collapse_shape %4 [[0 : i64, 1 : i64]] : tensor<4x1xf32> into tensor<4xf32>
// CHECK-NEXT:              %6 = tensor.empty() : tensor<8xf32>
// CHECK-NEXT:              %7 = tensor.insert_slice %3 into %6[0] [4] [1] : tensor<4xf32> into tensor<8xf32>
// CHECK-NEXT:              %8 = tensor.insert_slice %5 into %7[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
// CHECK-NEXT:              %9 = tensor.extract_slice %bank[0, 0, 0] [1, 4, 6] [1, 1, 1] : tensor<2x4x6xf32> to tensor<4x6xf32>
// CHECK-NEXT:              %10 = tensor.extract_slice %8[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
// CHECK-NEXT:              %11 = spat.vmm %10, %9 : (tensor<4xf32>, tensor<4x6xf32>) -> tensor<6xf32>
// CHECK-NEXT:              %12 = tensor.extract_slice %bank[1, 0, 0] [1, 4, 6] [1, 1, 1] : tensor<2x4x6xf32> to tensor<4x6xf32>
// CHECK-NEXT:              %13 = tensor.extract_slice %8[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
// CHECK-NEXT:              %14 = spat.vmm %13, %12 : (tensor<4xf32>, tensor<4x6xf32>) -> tensor<6xf32>
// CHECK-NEXT:              %15 = spat.vadd %11, %14 : tensor<6xf32>
// CHECK-NEXT{LITERAL}:     %16 = tensor.expand_shape %15 [[0 : i64, 1 : i64]] output_shape [3, 2] : tensor<6xf32> into tensor<3x2xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %16 into %out[0, 0, 0, 0] [1, 1, 3, 2] [1, 1, 1, 1] : tensor<3x2xf32> into tensor<1x1x3x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x1x3x2xf32>
// CHECK-NEXT:          }
