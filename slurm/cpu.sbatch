#!/bin/bash
# A CPU sweep with one rank on each socket. The arguments are those of `ksweep run`:
#
#     sbatch --nodes 4 cpu.sbatch resnet50 batch=1 -o resnet50.h5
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

sockets=$(lscpu --parse=socket | grep -v '^#' | sort -u | wc -l)
exec srun --cpu-bind=none --ntasks-per-node="$sockets" \
    "$ksweep" run --only backend=cpu "$@"
