# The collectives, timed as `all_reduce_perf -b 512 -e 1G -f 8 -G 1 -a 3` and its kin time them: calls
# back to back in a CUDA graph, their mean, and the slowest rank. docs/ops.md has what still differs.
defaults: {timer: device, load: sustained, max_time: 1s}
sweeps:
  - name: world
    op: [all_reduce, all_gather, reduce_scatter, broadcast, all_to_all]
    bytes: 512..1Gi/x8
