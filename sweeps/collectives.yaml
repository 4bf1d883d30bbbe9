# The five collectives over all ranks, from latency-bound to bandwidth-bound; then all_reduce within
# each node, and between pairs of nodes. `ksweep-analyze outliers` finds what slow pairs share.
defaults: {max_time: 0.5s}
sweeps:
  - name: world
    op: [all_reduce, all_gather, reduce_scatter, broadcast, all_to_all]
    bytes: 4Ki..256Mi/x16
  - {name: node, op: all_reduce, group: node, bytes: [4Ki, 256Mi]}
  - {name: pairs, op: all_reduce, group: pairs, bytes: [4Ki, 256Mi]}
