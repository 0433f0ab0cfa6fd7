// RUN: pimdsl-opt %s -p lower-spatial-plans,spatial-fuse-computes | filecheck %s

// Eight groups each need the same 4 addends, repeated for 64 rows. Rather than all load that tile,
// relays load a short block, repeat it, and hand the tile on.

func.func @main(%x: tensor<512x4xi32>) -> tensor<512x4xi32> {
  %bias = pim.constant #pim.integers<[1, 2, 3, 4]> : tensor<1x4xi32>
  %y = spat.add_plan %x, %bias {mapping = #spat.mapping<"spread", replicas = 8, tile = 256>}
      : (tensor<512x4xi32>, tensor<1x4xi32>) -> tensor<512x4xi32>
  func.return %y : tensor<512x4xi32>
}

// CHECK:      [[BLOCK:%.*]] = pim.constant #pim.integers<[1, 2, 3, 4, 1, {{.*}} : tensor<1x16xi32>
// CHECK:      [[TILES:%.*]] = spat.graph_compute_batch {{.*}} groups [0, 2, 4, 6] (%in = [[BLOCK]] :
// CHECK:      scf.for
// CHECK:      %y = spat.graph_compute_batch {{.*}} groups [0 to 7] {{.*}} = [[TILES]] : tensor<4x256xi32>)
// CHECK-NEXT: pim.lookup {{.*}} in dense<{{\[\[}}0], [0], [1], [1], [2], [2], [3], [3]]>
