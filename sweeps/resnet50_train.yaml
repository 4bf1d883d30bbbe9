# One training step of ResNet-50 v1.5 on 128 images, in f16 and channels last. resnet50.yaml gives the
# layers. The optimiser, pooling and element-wise work are left out.
# Give resnet50_train.csv, which has the calls of each case, to `ksweep-analyze compare --weights`.
{shapes: resnet50_train.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
