// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// A lane reads a strip for each row of the kernel. For each chunk of two positions, it gathers two
// patches of 4 elements, and then multiplies each by the weights.
!in = tensor<1x1x2x5xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x1x4xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"streamed-patch", tile = 4, chunk = 2>}
      : (!in, tensor<1x1x2x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x2x5x1xf32>) -> tensor<1x1x4x1xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x4x1xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x4x1xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<1x4x1xf32>] (%in = %x : tensor<1x2x5x1xf32>) shared_outs(%out = %0 : tensor<1x1x4x1xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 5, 1] [1, 1, 1, 1] : tensor<1x2x5x1xf32> to tensor<5x1xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<5x1xf32> into tensor<5xf32>
// CHECK-NEXT:              %4 = tensor.extract_slice %in[0, 1, 0, 0] [1, 1, 5, 1] [1, 1, 1, 1] : tensor<1x2x5x1xf32> to tensor<5x1xf32>
// CHECK-NEXT{LITERAL}:     %5 = tensor.collapse_shape %4 [[0 : i64, 1 : i64]] : tensor<5x1xf32> into tensor<5xf32>
// CHECK-NEXT:              %6 = tensor.empty() : tensor<4xf32>
// CHECK-NEXT:              %7 = scf.for %8 = %c0 to %c2 step %c1 iter_args(%9 = %6) -> (tensor<4xf32>) {
// CHECK-NEXT:                %10 = tensor.empty() : tensor<8xf32>
// CHECK-NEXT:                %11 = scf.for %12 = %c0 to %c2 step %c1 iter_args(%13 = %10) -> (tensor<8xf32>) {
// CHECK-NEXT:                  %14 = affine.apply affine_map<(d0, d1) -> (((d0 * 2) + d1))> (%8, %12)
// CHECK-NEXT:                  %15 = tensor.extract_slice %3[%14] [2] [1] : tensor<5xf32> to tensor<2xf32>
// CHECK-NEXT:                  %16 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%12)
// CHECK-NEXT:                  %17 = tensor.insert_slice %15 into %13[%16] [2] [1] : tensor<2xf32> into tensor<8xf32>
// CHECK-NEXT:                  %18 = tensor.extract_slice %5[%14] [2] [1] : tensor<5xf32> to tensor<2xf32>
// CHECK-NEXT:                  %19 = affine.apply affine_map<(d0) -> (((d0 * 4) + 2))> (%12)
// CHECK-NEXT:                  %20 = tensor.insert_slice %18 into %17[%19] [2] [1] : tensor<2xf32> into tensor<8xf32>
// CHECK-NEXT:                  scf.yield %20 : tensor<8xf32>
// CHECK-NEXT:                }
// CHECK-NEXT:                %21 = tensor.extract_slice %bank[0, 0, 0] [1, 4, 1] [1, 1, 1] : tensor<1x4x1xf32> to tensor<4x1xf32>
// CHECK-NEXT:                %22 = tensor.empty() : tensor<2xf32>
// CHECK-NEXT:                %23 = scf.for %24 = %c0 to %c2 step %c1 iter_args(%25 = %22) -> (tensor<2xf32>) {
// CHECK-NEXT:                  %26 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%24)
// CHECK-NEXT:                  %27 = tensor.extract_slice %11[%26] [4] [1] : tensor<8xf32> to tensor<4xf32>
// CHECK-NEXT:                  %28 = spat.vmm %27, %21 : (tensor<4xf32>, tensor<4x1xf32>) -> tensor<1xf32>
// CHECK-NEXT:                  %29 = tensor.insert_slice %28 into %25[%24] [1] [1] : tensor<1xf32> into tensor<2xf32>
// CHECK-NEXT:                  scf.yield %29 : tensor<2xf32>
// CHECK-NEXT:                }
// CHECK-NEXT:                %30 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%8)
// CHECK-NEXT:                %31 = tensor.insert_slice %23 into %9[%30] [2] [1] : tensor<2xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %31 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %32 = tensor.expand_shape %7 [[0 : i64, 1 : i64]] output_shape [4, 1] : tensor<4xf32> into tensor<4x1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %32 into %out[0, 0, 0, 0] [1, 1, 4, 1] [1, 1, 1, 1] : tensor<4x1xf32> into tensor<1x1x4x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x1x4x1xf32>
// CHECK-NEXT:          }
