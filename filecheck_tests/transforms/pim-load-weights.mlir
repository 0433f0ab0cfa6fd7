// RUN: xdsl-opt %s --split-input-file --verify-diagnostics -p pim-load-weights | filecheck %s

// CHECK: cannot read absent.npz: No such file or directory
%w = pim.constant #pim.external<"absent.npz", "key", "hash"> : tensor<300xf32>

// -----

// CHECK: the weights file '../w.npz' must lie in the IR's own folder
%w = pim.constant #pim.external<"../w.npz", "key", "hash"> : tensor<300xf32>
