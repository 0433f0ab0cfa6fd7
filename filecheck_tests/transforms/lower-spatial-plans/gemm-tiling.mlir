// RUN: pimdsl-opt %s --split-input-file -p lower-spatial-plans | filecheck %s

// On crossbars of 2 rows, a 3x2 matrix is two array groups on one core. The second overlaps the
// first by a row of zeros, so that both calls read two elements of the vector.
!in = tensor<1x3xf32>
!out = tensor<1x2xf32>
builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_size = [2, 4]>} {
  func.func @row_tiles(%x: !in) -> !out {
    %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : tensor<3x2xf32>
    %y = spat.gemm_plan %x, %w {mapping = #spat.mapping<"streamed-patch">}
        : (!in, tensor<3x2xf32>) -> !out
    func.return %y : !out
  }
}

// CHECK:               func.func @row_tiles(%x: tensor<1x3xf32>) -> tensor<1x2xf32>
// CHECK-NEXT{LITERAL}:   %0 = tensor.collapse_shape %x [[0 : i64, 1 : i64]] : tensor<1x3xf32> into tensor<3xf32>
// CHECK-NEXT{LITERAL}:   %1 = tensor.expand_shape %0 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] output_shape [1, 1, 1, 3] : tensor<3xf32> into tensor<1x1x1x3xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0, 0.0, 0.0, 5.0, 6.0]> : tensor<2x2x2xf32>
// CHECK-NEXT:            %2 = tensor.empty() : tensor<1x1x1x2xf32>
// CHECK-NEXT:            %3 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<2x2x2xf32>] (%in = %1 : tensor<1x1x1x3xf32>) shared_outs(%out = %2 : tensor<1x1x1x2xf32>) {
// CHECK-NEXT:              %4 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 1, 3] [1, 1, 1, 1] : tensor<1x1x1x3xf32> to tensor<3xf32>
// CHECK-NEXT:              %5 = tensor.extract_slice %bank[0, 0, 0] [1, 2, 2] [1, 1, 1] : tensor<2x2x2xf32> to tensor<2x2xf32>
// CHECK-NEXT:              %6 = tensor.extract_slice %4[0] [2] [1] : tensor<3xf32> to tensor<2xf32>
// CHECK-NEXT:              %7 = spat.vmm %6, %5 : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
// CHECK-NEXT:              %8 = tensor.extract_slice %bank[1, 0, 0] [1, 2, 2] [1, 1, 1] : tensor<2x2x2xf32> to tensor<2x2xf32>
// CHECK-NEXT:              %9 = tensor.extract_slice %4[1] [2] [1] : tensor<3xf32> to tensor<2xf32>
// CHECK-NEXT:              %10 = spat.vmm %9, %8 : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
// CHECK-NEXT:              %11 = spat.vadd %7, %10 : tensor<2xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %11 into %out[0, 0, 0, 0] [1, 1, 1, 2] [1, 1, 1, 1] : tensor<2xf32> into tensor<1x1x1x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT{LITERAL}:   %12 = tensor.collapse_shape %3 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x1x1x2xf32> into tensor<2xf32>
// CHECK-NEXT{LITERAL}:   %y = tensor.expand_shape %12 [[0 : i64, 1 : i64]] output_shape [1, 2] : tensor<2xf32> into tensor<1x2xf32>
// CHECK-NEXT:            func.return %y : tensor<1x2xf32>
// CHECK-NEXT:          }

// -----

// A 4x2 matrix is cut into four 2x1 parts, each in a group of its own. A second batch adds the
// partial sums, and then the bias.
!in = tensor<1x4xf32>
!out = tensor<1x2xf32>
builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_size = [2, 4]>} {
  func.func @parts(%x: !in) -> !out {
    %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<4x2xf32>
    %b = pim.constant #pim.values<[10.0, 20.0]> : tensor<2xf32>
    %y = spat.gemm_plan %x, %w, %b {mapping = #spat.mapping<"streamed-patch", input_parts = 2, output_parts = 2>}
        : (!in, tensor<4x2xf32>, tensor<2xf32>) -> !out
    func.return %y : !out
  }
}

// CHECK:               func.func @parts(%x: tensor<1x4xf32>) -> tensor<1x2xf32>
// CHECK-NEXT{LITERAL}:   %0 = tensor.collapse_shape %x [[0 : i64, 1 : i64]] : tensor<1x4xf32> into tensor<4xf32>
// CHECK-NEXT{LITERAL}:   %1 = tensor.expand_shape %0 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] output_shape [1, 1, 1, 4] : tensor<4xf32> into tensor<1x1x1x4xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 3.0, 5.0, 7.0, 2.0, 4.0, 6.0, 8.0]> : tensor<4x2x1xf32>
// CHECK-NEXT:            %2 = tensor.empty() : tensor<2x1x1x1x2xf32>
// CHECK-NEXT:            %3 = spat.graph_compute_batch %lane = 0 to 4 groups [0, 1, 2, 3] [%bank = %weights : tensor<4x2x1xf32>] (%in = %1 : tensor<1x1x1x4xf32>) shared_outs(%out = %2 : tensor<2x1x1x1x2xf32>) {
// CHECK-NEXT:              %4 = affine.apply affine_map<(d0) -> ((d0 floordiv 2))> (%lane)
// CHECK-NEXT:              %5 = affine.apply affine_map<(d0) -> ((d0 mod 2))> (%lane)
// CHECK-NEXT:              %6 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%5)
// CHECK-NEXT:              %7 = tensor.extract_slice %in[0, 0, 0, %6] [1, 1, 1, 2] [1, 1, 1, 1] : tensor<1x1x1x4xf32> to tensor<2xf32>
// CHECK-NEXT:              %8 = affine.apply affine_map<(d0, d1) -> (((d0 * 2) + d1))> (%4, %5)
// CHECK-NEXT:              %9 = tensor.extract_slice %bank[%8, 0, 0] [1, 2, 1] [1, 1, 1] : tensor<4x2x1xf32> to tensor<2x1xf32>
// CHECK-NEXT:              %10 = spat.vmm %7, %9 : (tensor<2xf32>, tensor<2x1xf32>) -> tensor<1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %10 into %out[%5, 0, 0, 0, %4] [1, 1, 1, 1, 1] [1, 1, 1, 1, 1] : tensor<1xf32> into tensor<2x1x1x1x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            %bias = pim.constant #pim.values<[10.0, 20.0]> : tensor<2x1xf32>
// CHECK-NEXT:            %11 = tensor.empty() : tensor<1x1x1x2xf32>
// CHECK-NEXT:            %12 = spat.graph_compute_batch %lane_1 = 0 to 2 groups [0, 2] (%in_1 = %3 : tensor<2x1x1x1x2xf32>, %in_2 = %bias : tensor<2x1xf32>) shared_outs(%out_1 = %11 : tensor<1x1x1x2xf32>) {
// CHECK-NEXT:              %13 = tensor.extract_slice %in_1[0, 0, 0, 0, %lane_1] [1, 1, 1, 1, 1] [1, 1, 1, 1, 1] : tensor<2x1x1x1x2xf32> to tensor<1xf32>
// CHECK-NEXT:              %14 = tensor.extract_slice %in_1[1, 0, 0, 0, %lane_1] [1, 1, 1, 1, 1] [1, 1, 1, 1, 1] : tensor<2x1x1x1x2xf32> to tensor<1xf32>
// CHECK-NEXT:              %15 = spat.vadd %13, %14 : tensor<1xf32>
// CHECK-NEXT:              %16 = tensor.extract_slice %in_2[%lane_1, 0] [1, 1] [1, 1] : tensor<2x1xf32> to tensor<1xf32>
// CHECK-NEXT:              %17 = spat.vadd %15, %16 : tensor<1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %17 into %out_1[0, 0, 0, %lane_1] [1, 1, 1, 1] [1, 1, 1, 1] : tensor<1xf32> into tensor<1x1x1x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT{LITERAL}:   %18 = tensor.collapse_shape %12 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x1x1x2xf32> into tensor<2xf32>
// CHECK-NEXT{LITERAL}:   %y = tensor.expand_shape %18 [[0 : i64, 1 : i64]] output_shape [1, 2] : tensor<2xf32> into tensor<1x2xf32>
// CHECK-NEXT:            func.return %y : tensor<1x2xf32>
// CHECK-NEXT:          }

// -----

// Two replicas hold the same matrix, and each takes two of the four vectors.
!in = tensor<4x2xf32>
!out = tensor<4x2xf32>
func.func @replicas(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2xf32>
  %y = spat.gemm_plan %x, %w {mapping = #spat.mapping<"streamed-patch", replicas = 2, tile = 2>}
      : (!in, tensor<2x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @replicas(%x: tensor<4x2xf32>) -> tensor<4x2xf32>
// CHECK-NEXT{LITERAL}:   %0 = tensor.collapse_shape %x [[0 : i64, 1 : i64]] : tensor<4x2xf32> into tensor<8xf32>
// CHECK-NEXT{LITERAL}:   %1 = tensor.expand_shape %0 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] output_shape [1, 1, 4, 2] : tensor<8xf32> into tensor<1x1x4x2xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x2x2xf32>
// CHECK-NEXT:            %2 = tensor.empty() : tensor<1x1x4x2xf32>
// CHECK-NEXT:            %3 = spat.graph_compute_batch %lane = 0 to 2 groups [0, 1] [%bank = %weights : tensor<1x2x2xf32>] (%in = %1 : tensor<1x1x4x2xf32>) shared_outs(%out = %2 : tensor<1x1x4x2xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %4 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%lane)
// CHECK-NEXT:              %5 = tensor.extract_slice %in[0, 0, %4, 0] [1, 1, 2, 2] [1, 1, 1, 1] : tensor<1x1x4x2xf32> to tensor<2x2xf32>
// CHECK-NEXT{LITERAL}:     %6 = tensor.collapse_shape %5 [[0 : i64, 1 : i64]] : tensor<2x2xf32> into tensor<4xf32>
// CHECK-NEXT:              %7 = tensor.empty() : tensor<4xf32>
// CHECK-NEXT:              %8 = scf.for %9 = %c0 to %c2 step %c1 iter_args(%10 = %7) -> (tensor<4xf32>) {
// CHECK-NEXT:                %11 = tensor.extract_slice %bank[0, 0, 0] [1, 2, 2] [1, 1, 1] : tensor<1x2x2xf32> to tensor<2x2xf32>
// CHECK-NEXT:                %12 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%9)
// CHECK-NEXT:                %13 = tensor.extract_slice %6[%12] [2] [1] : tensor<4xf32> to tensor<2xf32>
// CHECK-NEXT:                %14 = spat.vmm %13, %11 : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
// CHECK-NEXT:                %15 = tensor.insert_slice %14 into %10[%12] [2] [1] : tensor<2xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %15 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %16 = tensor.expand_shape %8 [[0 : i64, 1 : i64]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %16 into %out[0, 0, %4, 0] [1, 1, 2, 2] [1, 1, 1, 1] : tensor<2x2xf32> into tensor<1x1x4x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT{LITERAL}:   %17 = tensor.collapse_shape %3 [[0 : i64, 1 : i64, 2 : i64, 3 : i64]] : tensor<1x1x4x2xf32> into tensor<8xf32>
// CHECK-NEXT{LITERAL}:   %y = tensor.expand_shape %17 [[0 : i64, 1 : i64]] output_shape [4, 2] : tensor<8xf32> into tensor<4x2xf32>
// CHECK-NEXT:            func.return %y : tensor<4x2xf32>
// CHECK-NEXT:          }
