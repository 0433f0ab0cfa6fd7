// The ops that came with format 2 and that no other sample has.

func.func @example(%x: tensor<2x8xf32>) {
%r = onnx.Round %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<2x8xf32>) {
%r = onnx.Floor %x : (tensor<2x8xf32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<2x8xf32>, %y: tensor<8xf32>) {
%r = onnx.FloorDiv %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<2x8xf32>, %y: tensor<8xf32>) {
%r = onnx.Mod %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<2x8xf32>, %y: tensor<8xf32>) {
%r = onnx.Equal %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<2x8xf32>, %y: tensor<8xf32>) {
%r = onnx.Less %x, %y : (tensor<2x8xf32>, tensor<8xf32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<8xf32>, %y: tensor<2x8xf32>, %z: tensor<f32>) {
%r = onnx.Where %x, %y, %z : (tensor<8xf32>, tensor<2x8xf32>, tensor<f32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<2x8xf32>) {
%r = onnx.ArgMax %x {axis = 1 : i64} : (tensor<2x8xf32>) -> tensor<2x1xf32>
func.return
}

// -----

func.func @example(%x: tensor<2x8xf32>, %y: tensor<f32>, %z: tensor<f32>) {
%r = onnx.IntQuant %x, %y, %z {low = -7 : i64, high = 7 : i64, rounding_mode = "FLOOR"}
    : (tensor<2x8xf32>, tensor<f32>, tensor<f32>) -> tensor<2x8xf32>
func.return
}

// -----

func.func @example(%x: tensor<f32>) {
%r = onnx.DynamicScale %x : (tensor<f32>) -> tensor<f32>
func.return
}

// -----

func.func @example(%x: tensor<8xf32>) {
%s = pim.constant #pim.values<[0.05]> : tensor<1xf32>
%z = pim.constant #pim.values<[3.0]> : tensor<1xf32>
%r = spat.quantize_plan %x, %s, %z low 0 high 255
    : (tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<8xf32>
func.return
}

// -----

func.func @example(%x: tensor<8xi2>) {
%r = spat.table_plan %x {table = #pim.integers<[4, 1, 0, 1]>} : (tensor<8xi2>) -> tensor<8xi4>
func.return
}

// -----

func.func @example(%i: tensor<3x1xf32>, %t: tensor<50x8xf32>) {
%r = spat.embedding_plan %i, %t : (tensor<3x1xf32>, tensor<50x8xf32>) -> tensor<3x8xf32>
func.return
}

// -----

func.func @example(%a: tensor<2x8xf32>, %b: tensor<8x4xf32>) {
%r = spat.matmul %a, %b : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
func.return
}

// -----

func.func @example(%a: tensor<8xi16>, %b: tensor<8xi16>) {
%r = spat.vshift_right %a, %b : tensor<8xi16>
func.return
}

// -----

func.func @example(%a: tensor<8xf32>) {
%r = spat.sin %a : tensor<8xf32>
func.return
}

// -----

func.func @example(%a: tensor<8xf32>) {
%r = spat.sign %a : tensor<8xf32>
func.return
}

// -----

func.func @example(%a: tensor<8xi4>, %b: tensor<16xi8>) {
%r = spat.table %a, %b : (tensor<8xi4>, tensor<16xi8>) -> tensor<8xi8>
func.return
}

// -----

func.func @example(%i: tensor<3xf32>, %t: tensor<50x8xf32>) {
%r = spat.load_rows %i, %t : (tensor<3xf32>, tensor<50x8xf32>) -> tensor<3x8xf32>
func.return
}

// -----

func.func @example(%a: tensor<8xi48>) {
%r = spat.drop_bytes %a, 3 : tensor<8xi48> to tensor<8xi16>
func.return
}

// -----

func.func @example(%a: tensor<8xi16>, %b: tensor<8xi16>, %d: tensor<8xi16>) {
%r = pim.vvsra %a, %b into %d : tensor<8xi16>
func.return
}
