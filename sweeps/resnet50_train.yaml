# One training step of ResNet-50 v1.5 on 128 images, in f16 and channels last. resnet50.yaml gives the
# layers. The optimiser, pooling and element-wise work are left out.
# resnet50_train.csv has the calls of each case: `ksweep-analyze compare A.h5 B.h5 --weights resnet50_train`.
{shapes: resnet50_train.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
