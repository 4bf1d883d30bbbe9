# Every two devices, at the sizes of latency and of bandwidth. One way, a call is a round trip.
# `impl=peer` times direct copies between the GPUs of a host; `bytes=8..1Gi/x8` draws the curve.
op: send_recv
group: all_pairs
bytes: [8, 256Mi]
both_ways: [false, true]
timer: device
max_time: 0.2s
