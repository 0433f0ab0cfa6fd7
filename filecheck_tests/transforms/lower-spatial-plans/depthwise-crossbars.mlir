// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// Input-stationary, with both channels in one matrix. Each tap is a diagonal block of it, whose
// zeros keep the channels apart.
!in = tensor<1x2x1x3xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x2x1x2xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x1x1x2xf32>
  %y = spat.conv2d_plan %x, %w group 2 {mapping = #spat.mapping<"depthwise-crossbars", tile = 2>}
      : (!in, tensor<2x1x1x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x1x3x2xf32>) -> tensor<1x1x2x2xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[2.0, 0.0, 1.0, 0.0, 0.0, 4.0, 0.0, 3.0]> : tensor<1x2x4xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x1x1x12xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<1x2x4xf32>] (%in = %x : tensor<1x1x3x2xf32>) shared_outs(%out = %0 : tensor<1x1x1x1x12xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c3 = arith.constant 3 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 3, 2] [1, 1, 1, 1] : tensor<1x1x3x2xf32> to tensor<3x2xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<3x2xf32> into tensor<6xf32>
// CHECK-NEXT:              %4 = tensor.empty() : tensor<12xf32>
// CHECK-NEXT:              %5 = scf.for %6 = %c0 to %c3 step %c1 iter_args(%7 = %4) -> (tensor<12xf32>) {
// CHECK-NEXT:                %8 = tensor.extract_slice %bank[0, 0, 0] [1, 2, 4] [1, 1, 1] : tensor<1x2x4xf32> to tensor<2x4xf32>
// CHECK-NEXT:                %9 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%6)
// CHECK-NEXT:                %10 = tensor.extract_slice %3[%9] [2] [1] : tensor<6xf32> to tensor<2xf32>
// CHECK-NEXT:                %11 = spat.vmm %10, %8 : (tensor<2xf32>, tensor<2x4xf32>) -> tensor<4xf32>
// CHECK-NEXT:                %12 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%6)
// CHECK-NEXT:                %13 = tensor.insert_slice %11 into %7[%12] [4] [1] : tensor<4xf32> into tensor<12xf32>
// CHECK-NEXT:                scf.yield %13 : tensor<12xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %5 into %out[0, 0, 0, 0, 0] [1, 1, 1, 1, 12] [1, 1, 1, 1, 1] : tensor<12xf32> into tensor<1x1x1x1x12xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            %14 = tensor.empty() : tensor<1x1x2x2xf32>
// CHECK-NEXT:            %15 = spat.graph_compute_batch %lane_1 = 0 to 1 groups [0] (%in_1 = %1 : tensor<1x1x1x1x12xf32>) shared_outs(%out_1 = %14 : tensor<1x1x2x2xf32>) {
// CHECK-NEXT:              %c1_1 = arith.constant 1 : index
// CHECK-NEXT:              %c3_1 = arith.constant 3 : index
// CHECK-NEXT:              %c0_1 = arith.constant 0 : index
// CHECK-NEXT:              %16 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:              %17 = tensor.splat %16 : tensor<4xf32>
// CHECK-NEXT:              %18 = tensor.extract_slice %in_1[0, 0, 0, 0, 0] [1, 1, 1, 1, 12] [1, 1, 1, 1, 1] : tensor<1x1x1x1x12xf32> to tensor<12xf32>
// CHECK-NEXT:              %19 = scf.for %20 = %c0_1 to %c3_1 step %c1_1 iter_args(%21 = %17) -> (tensor<4xf32>) {
// CHECK-NEXT{LITERAL}:       %22, %23, %24 = pim.lookup %20 in dense<[[0, 2, 2], [0, 4, 4], [2, 8, 2]]> : tensor<3x3xi32>
// CHECK-NEXT:                %25 = tensor.extract_slice %18[%23] [%24] [1] : tensor<12xf32> to tensor<?xf32>
// CHECK-NEXT:                %26 = tensor.extract_slice %21[%22] [%24] [1] : tensor<4xf32> to tensor<?xf32>
// CHECK-NEXT:                %27 = spat.vadd %26, %25 : tensor<?xf32>
// CHECK-NEXT:                %28 = tensor.insert_slice %27 into %21[%22] [%24] [1] : tensor<?xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %28 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %29 = tensor.expand_shape %19 [[0 : i64, 1 : i64]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %29 into %out_1[0, 0, 0, 0] [1, 1, 2, 2] [1, 1, 1, 1] : tensor<2x2xf32> into tensor<1x1x2x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %15 : tensor<1x1x2x2xf32>
// CHECK-NEXT:          }
