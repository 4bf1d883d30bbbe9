#!/bin/bash
# Checks one node against a signed contract, and drains it with the reason if it fails. It must be
# submitted by someone who may drain nodes. Further arguments go to `ksweep run`:
#
#     sbatch --nodelist n17 check.sbatch contract.yaml
#
# The results go to check-NODE-JOB.h5, and are kept unless the node passes. A node is not drained
# if the check is inconclusive or cannot start. Nor is it if $KSWEEP_MAX_DRAINED nodes (8) are
# drained by this script already, since then the fault may be in the contract or the software.
#SBATCH --job-name=ksweep-check
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=10:00
#SBATCH --signal=USR1@120
#SBATCH --no-requeue

contract=${1:?usage: sbatch check.sbatch CONTRACT.yaml}
shift
node=$SLURMD_NODENAME
results=check-$node-$SLURM_JOB_ID.h5

# Open MPI needs PMIx. Another MPI gets the site's default, unless SLURM_MPI_TYPE is set.
ksweep=${KSWEEP:-ksweep}
if ldd "$(command -v "$ksweep")" | grep -q libopen-pal; then
    export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

sockets=$(lscpu --parse=socket | grep -v '^#' | sort -u | wc -l)
gpus=${SLURM_GPUS_ON_NODE:-0}
if ((gpus > 0)); then
    scope=(--expect "gpu=$gpus")
else
    scope=(--only backend=cpu)
fi
said=$(srun --cpu-bind=none --ntasks=$((gpus > sockets ? gpus : sockets)) \
    "$ksweep" run check --mode replicate --quiet "${scope[@]}" "$@" -o "$results" 2>&1)
ran=$?
echo "$said"
[[ -e $results ]] || exit 2

findings=$("${KSWEEP_ANALYZE:-ksweep-analyze}" accept "$contract" "$results" --partial --format hosts 2>&1)
verdict=$?
echo "$findings"

# A missing GPU is in no row, so only the run itself can name it.
reason=$(awk -v start="$node: " 'index($0, start) == 1 { print substr($0, length(start) + 1); exit }' <<<"$findings")
if [[ -z $reason ]] && ((ran == 1)); then
    reason=$(sed -n 's/^ksweep: warning: \(expected .*\)/\1/p' <<<"$said" | head -n 1)
fi

if [[ -z $reason ]]; then
    ((ran == 0 && verdict == 0)) && rm "$results"
    exit $((verdict ? verdict : ran))
fi
drained=$(sinfo --noheader --Node --states=drain --format='%N %E' | sort -u | grep -c ' ksweep check: ')
if ((drained >= ${KSWEEP_MAX_DRAINED:-8})); then
    echo "$node is not drained, since $drained nodes are already: $reason"
else
    scontrol update NodeName="$node" State=DRAIN Reason="ksweep check: ${reason:0:200} (job $SLURM_JOB_ID)"
fi
exit 1
