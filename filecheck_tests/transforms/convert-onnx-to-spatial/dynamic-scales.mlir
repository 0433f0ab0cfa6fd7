// RUN: pimdsl-opt %s -p 'pim-set-target{values=integer},convert-onnx-to-spatial' | filecheck %s

// A scale that is found at run time cancels, so calibration can set it instead.

func.func @main(%x: tensor<4xf32>, %width: tensor<f32>) -> tensor<4xf32> {
  %scale = onnx.DynamicScale %width : (tensor<f32>) -> tensor<f32>
  %zero = pim.constant #pim.values<[0.0]> : tensor<f32>
  %none = onnx.QuantizeLinear %width, %scale, %zero {output_dtype = "uint8"}
      : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  %q = onnx.QuantizeLinear %x, %scale, %none {output_dtype = "uint8"}
      : (tensor<4xf32>, tensor<f32>, tensor<f32>) -> tensor<4xf32>
  %steps = onnx.Sub %q, %none : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %real = onnx.Mul %steps, %scale : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %y = onnx.Relu %real : (tensor<4xf32>) -> tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// CHECK:      func.func @main
// CHECK-NEXT:   %y = spat.relu_plan %x
// CHECK-NEXT:   func.return %y
