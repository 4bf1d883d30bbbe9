#!/bin/bash
# Burns in every GPU and CPU socket for eight hours, and fails if a result is wrong or a GPU that
# Slurm knows of is missing. Arguments go to `ksweep run`, and overrule those below:
#
#     sbatch --nodes 16 --gpus-per-node 8 burn_in.sbatch -o burn_in.h5
#     ksweep-analyze outliers burn_in.h5
#
# Submitted again, it goes on for what is left of the time. A job without GPUs loads the CPUs alone.
#SBATCH --job-name=ksweep-burn-in
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=8:30:00
#SBATCH --signal=USR1@300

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
    "$ksweep" run burn_in --mode replicate --duration 8h --resume "${scope[@]}" "$@"
