#!/bin/bash
# A sweep that is longer than the time limit. Two minutes before it, ksweep takes SIGUSR1 and
# publishes; the job then queues itself again and resumes. The arguments are those of `ksweep run`:
#
#     sbatch --nodes 4 --gpus-per-node 8 --time 4:00:00 requeue.sbatch big.yaml -o big.h5
#
# It starts one rank on each GPU, or without GPUs on each socket.
#SBATCH --job-name=ksweep
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Open MPI needs PMIx. Another MPI gets the site's default, unless SLURM_MPI_TYPE is set.
ksweep=${KSWEEP:-ksweep}
if ldd "$(command -v "$ksweep")" | grep -q libopen-pal; then
    export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

sockets=$(lscpu --parse=socket | grep -v '^#' | sort -u | wc -l)
srun --cpu-bind=none --ntasks-per-node="${SLURM_GPUS_ON_NODE:-$sockets}" \
    "$ksweep" run --resume "$@"
code=$?

# 3 is "interrupted and resumable". A full disk gives it too, and must not requeue for ever.
if ((code == 3 && ${SLURM_RESTART_COUNT:-0} < ${KSWEEP_MAX_RESTARTS:-20})); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $code
