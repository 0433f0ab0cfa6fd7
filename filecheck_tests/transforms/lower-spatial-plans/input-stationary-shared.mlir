// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// Each of two groups multiplies only the two pixels of its own tile. It then adds its own products,
// and one from the tile on each side. Beyond the image, those are a pad of zeros.
!in = tensor<1x1x1x4xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x1x4xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0]> : tensor<1x1x1x3xf32>
  %y = spat.conv2d_plan %x, %w pads [0, 1, 0, 1] {mapping = #spat.mapping<"input-stationary-shared", replicas = 2, tile = 2>}
      : (!in, tensor<1x1x1x3xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x1x4x1xf32>) -> tensor<1x1x4x1xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[3.0, 2.0, 1.0]> : tensor<1x1x3xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x2x1x1x6xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 2 groups [0, 1] [%bank = %weights : tensor<1x1x3xf32>] (%in = %x : tensor<1x1x4x1xf32>) shared_outs(%out = %0 : tensor<1x2x1x1x6xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%lane)
// CHECK-NEXT:              %3 = tensor.extract_slice %in[0, 0, %2, 0] [1, 1, 2, 1] [1, 1, 1, 1] : tensor<1x1x4x1xf32> to tensor<2x1xf32>
// CHECK-NEXT{LITERAL}:     %4 = tensor.collapse_shape %3 [[0 : i64, 1 : i64]] : tensor<2x1xf32> into tensor<2xf32>
// CHECK-NEXT:              %5 = tensor.empty() : tensor<6xf32>
// CHECK-NEXT:              %6 = scf.for %7 = %c0 to %c2 step %c1 iter_args(%8 = %5) -> (tensor<6xf32>) {
// CHECK-NEXT:                %9 = tensor.extract_slice %bank[0, 0, 0] [1, 1, 3] [1, 1, 1] : tensor<1x1x3xf32> to tensor<1x3xf32>
// CHECK-NEXT:                %10 = tensor.extract_slice %4[%7] [1] [1] : tensor<2xf32> to tensor<1xf32>
// CHECK-NEXT:                %11 = spat.vmm %10, %9 : (tensor<1xf32>, tensor<1x3xf32>) -> tensor<3xf32>
// CHECK-NEXT:                %12 = affine.apply affine_map<(d0) -> ((d0 * 3))> (%7)
// CHECK-NEXT:                %13 = tensor.insert_slice %11 into %8[%12] [3] [1] : tensor<3xf32> into tensor<6xf32>
// CHECK-NEXT:                scf.yield %13 : tensor<6xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %6 into %out[0, %lane, 0, 0, 0] [1, 1, 1, 1, 6] [1, 1, 1, 1, 1] : tensor<6xf32> into tensor<1x2x1x1x6xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT{LITERAL}:   %14 = tensor.collapse_shape %1 [[0 : i64, 1 : i64, 2 : i64, 3 : i64, 4 : i64]] : tensor<1x2x1x1x6xf32> into tensor<12xf32>
// CHECK-NEXT{LITERAL}:   %15 = tensor.expand_shape %14 [[0 : i64, 1 : i64, 2 : i64, 3 : i64, 4 : i64, 5 : i64, 6 : i64]] output_shape [1, 2, 1, 1, 2, 1, 3] : tensor<12xf32> into tensor<1x2x1x1x2x1x3xf32>
// CHECK-NEXT:            %16 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:            %17 = tensor.pad %15 low[0, 1, 0, 0, 0, 0, 0] high[0, 1, 0, 0, 0, 0, 0] {
// CHECK-NEXT:            ^bb0(%18: index, %19: index, %20: index, %21: index, %22: index, %23: index, %24: index):
// CHECK-NEXT:              tensor.yield %16 : f32
// CHECK-NEXT:            } : tensor<1x2x1x1x2x1x3xf32> to tensor<1x4x1x1x2x1x3xf32>
// CHECK-NEXT:            %25 = tensor.empty() : tensor<1x1x4x1xf32>
// CHECK-NEXT:            %26 = spat.graph_compute_batch %lane_1 = 0 to 2 groups [0, 1] (%in_1 = %1 : tensor<1x2x1x1x6xf32>, %in_2 = %17 : tensor<1x4x1x1x2x1x3xf32>) shared_outs(%out_1 = %25 : tensor<1x1x4x1xf32>) {
// CHECK-NEXT:              %c1_1 = arith.constant 1 : index
// CHECK-NEXT:              %c2_1 = arith.constant 2 : index
// CHECK-NEXT:              %c0_1 = arith.constant 0 : index
// CHECK-NEXT:              %27 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:              %28 = tensor.splat %27 : tensor<2xf32>
// CHECK-NEXT:              %29 = tensor.extract_slice %in_1[0, %lane_1, 0, 0, 0] [1, 1, 1, 1, 6] [1, 1, 1, 1, 1] : tensor<1x2x1x1x6xf32> to tensor<6xf32>
// CHECK-NEXT:              %30 = scf.for %31 = %c0_1 to %c2_1 step %c1_1 iter_args(%32 = %28) -> (tensor<2xf32>) {
// CHECK-NEXT:                %33 = affine.apply affine_map<(d0) -> (((d0 * 2) + 1))> (%31)
// CHECK-NEXT:                %34 = tensor.extract_slice %29[%33] [2] [1] : tensor<6xf32> to tensor<2xf32>
// CHECK-NEXT:                %35 = spat.vadd %32, %34 : tensor<2xf32>
// CHECK-NEXT:                %36 = tensor.insert_slice %35 into %32[0] [2] [1] : tensor<2xf32> into tensor<2xf32>
// CHECK-NEXT:                scf.yield %36 : tensor<2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              %37 = tensor.extract_slice %in_2[0, %lane_1, 0, 0, 1, 0, 2] [1, 1, 1, 1, 1, 1, 1] [1, 1, 1, 1, 1, 1, 1] : tensor<1x4x1x1x2x1x3xf32> to tensor<1xf32>
// CHECK-NEXT:              %38 = affine.apply affine_map<(d0) -> ((d0 + 2))> (%lane_1)
// CHECK-NEXT:              %39 = tensor.extract_slice %in_2[0, %38, 0, 0, 0, 0, 0] [1, 1, 1, 1, 1, 1, 1] [1, 1, 1, 1, 1, 1, 1] : tensor<1x4x1x1x2x1x3xf32> to tensor<1xf32>
// CHECK-NEXT:              %40 = tensor.extract_slice %30[0] [1] [1] : tensor<2xf32> to tensor<1xf32>
// CHECK-NEXT:              %41 = spat.vadd %40, %37 : tensor<1xf32>
// CHECK-NEXT:              %42 = tensor.insert_slice %41 into %30[0] [1] [1] : tensor<1xf32> into tensor<2xf32>
// CHECK-NEXT:              %43 = tensor.extract_slice %42[1] [1] [1] : tensor<2xf32> to tensor<1xf32>
// CHECK-NEXT:              %44 = spat.vadd %43, %39 : tensor<1xf32>
// CHECK-NEXT:              %45 = tensor.insert_slice %44 into %42[1] [1] [1] : tensor<1xf32> into tensor<2xf32>
// CHECK-NEXT{LITERAL}:     %46 = tensor.expand_shape %45 [[0 : i64, 1 : i64]] output_shape [2, 1] : tensor<2xf32> into tensor<2x1xf32>
// CHECK-NEXT:              %47 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%lane_1)
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %46 into %out_1[0, 0, %47, 0] [1, 1, 2, 1] [1, 1, 1, 1] : tensor<2x1xf32> into tensor<1x1x4x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %26 : tensor<1x1x4x1xf32>
// CHECK-NEXT:          }
