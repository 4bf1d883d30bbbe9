#!/bin/bash
# A GPU sweep with one rank on each GPU. The arguments are those of `ksweep run`:
#
#     sbatch --nodes 4 --gpus-per-node 8 gpu.sbatch resnet50 dtype=f16 -o resnet50.h5
#
# Every rank sees all of its node's GPUs, and ksweep gives each its own, with the nearest cores.
#SBATCH --job-name=ksweep
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --signal=USR1@120

# Open MPI needs PMIx. Another MPI gets the site's default, unless SLURM_MPI_TYPE is set.
ksweep=${KSWEEP:-ksweep}
if ldd "$(command -v "$ksweep")" | grep -q libopen-pal; then
    export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

exec srun --cpu-bind=none \
    --ntasks-per-node="${SLURM_GPUS_ON_NODE:?ask for GPUs with sbatch --gpus-per-node}" \
    "$ksweep" run "$@"
