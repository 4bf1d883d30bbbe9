#!/bin/bash
# Accepts a delivery: every device runs every case of the acceptance sweep, and the job fails if a
# case fails or is skipped, or if a GPU that Slurm knows of is missing. A type that the devices lack
# and the pairs of a single node are for the contract to judge. Arguments go to `ksweep run`:
#
#     sbatch --nodes 16 --gpus-per-node 8 acceptance.sbatch -o acceptance.h5
#     ksweep-analyze accept contract.yaml acceptance.h5 -o acceptance.html
#     ksweep-analyze outliers acceptance.h5
#
# A job without GPUs tests the CPUs alone.
#SBATCH --job-name=ksweep-acceptance
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --signal=USR1@120

# Open MPI needs PMIx. Another MPI gets the site's default, unless SLURM_MPI_TYPE is set.
ksweep=${KSWEEP:-ksweep}
if ldd "$(command -v "$ksweep")" | grep -q libopen-pal; then
    export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

sockets=$(lscpu --parse=socket | grep -v '^#' | sort -u | wc -l)
gpus=${SLURM_GPUS_ON_NODE:-0}
if ((gpus > 0)); then
    scope=(--expect "gpu=$((gpus * SLURM_JOB_NUM_NODES))")
else
    scope=(--only backend=cpu)
fi
exec srun --cpu-bind=none --ntasks-per-node=$((gpus > sockets ? gpus : sockets)) \
    "$ksweep" run acceptance --mode replicate --strict "${scope[@]}" "$@"
