#!/bin/bash
# A CPU sweep with one rank on each socket. The arguments are those of `ksweep run`:
#
#     sbatch --nodes 4 cpu.sbatch resnet50 batch=1 -o resnet50.h5
#SBATCH --job-name=ksweep
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --signal=USR1@120

sockets=$(lscpu --parse=socket | grep -v '^#' | sort -u | wc -l)
exec srun --mpi=pmix --cpu-bind=none --ntasks-per-node="$sockets" \
    "${KSWEEP:-ksweep}" run --only backend=cpu "$@"
