# The 23 distinct convolutions of ResNet-50 v1.5 on 224x224 images, derived from its four stages of
# 3, 4, 6 and 3 bottleneck blocks. A comment gives how often a shape occurs, where more than once.
# For tensor cores, add: dtype=f16 layout=nhwc
sweeps:
  - name: resnet50
    op: conv2d
    batch: 32
    timer: device
    shapes:
      - {name: stem, in_channels: 3, size: 224, out_channels: 64, kernel: 7, stride: 2, pad: 3}
      - {name: stage2_reduce_first, in_channels: 64, size: 56, out_channels: 64, kernel: 1}
      - {name: stage2_spatial, in_channels: 64, size: 56, out_channels: 64, kernel: 3, pad: 1}  # 3
      - {name: stage2_expand, in_channels: 64, size: 56, out_channels: 256, kernel: 1}  # 4
      - {name: stage2_reduce, in_channels: 256, size: 56, out_channels: 64, kernel: 1}  # 2
      - {name: stage3_reduce_first, in_channels: 256, size: 56, out_channels: 128, kernel: 1}
      - {name: stage3_spatial_first, in_channels: 128, size: 56, out_channels: 128, kernel: 3, stride: 2, pad: 1}
      - {name: stage3_expand, in_channels: 128, size: 28, out_channels: 512, kernel: 1}  # 4
      - {name: stage3_shortcut, in_channels: 256, size: 56, out_channels: 512, kernel: 1, stride: 2}
      - {name: stage3_reduce, in_channels: 512, size: 28, out_channels: 128, kernel: 1}  # 3
      - {name: stage3_spatial, in_channels: 128, size: 28, out_channels: 128, kernel: 3, pad: 1}  # 3
      - {name: stage4_reduce_first, in_channels: 512, size: 28, out_channels: 256, kernel: 1}
      - {name: stage4_spatial_first, in_channels: 256, size: 28, out_channels: 256, kernel: 3, stride: 2, pad: 1}
      - {name: stage4_expand, in_channels: 256, size: 14, out_channels: 1024, kernel: 1}  # 6
      - {name: stage4_shortcut, in_channels: 512, size: 28, out_channels: 1024, kernel: 1, stride: 2}
      - {name: stage4_reduce, in_channels: 1024, size: 14, out_channels: 256, kernel: 1}  # 5
      - {name: stage4_spatial, in_channels: 256, size: 14, out_channels: 256, kernel: 3, pad: 1}  # 5
      - {name: stage5_reduce_first, in_channels: 1024, size: 14, out_channels: 512, kernel: 1}
      - {name: stage5_spatial_first, in_channels: 512, size: 14, out_channels: 512, kernel: 3, stride: 2, pad: 1}
      - {name: stage5_expand, in_channels: 512, size: 7, out_channels: 2048, kernel: 1}  # 3
      - {name: stage5_shortcut, in_channels: 1024, size: 14, out_channels: 2048, kernel: 1, stride: 2}
      - {name: stage5_reduce, in_channels: 2048, size: 7, out_channels: 512, kernel: 1}  # 2
      - {name: stage5_spatial, in_channels: 512, size: 7, out_channels: 512, kernel: 3, pad: 1}  # 2
