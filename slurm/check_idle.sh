#!/bin/bash
# Submits check.sbatch to each node that is idle, and prints the job ids. The arguments are that
# script's. Run it from cron, in the folder that is to take the logs:
#
#     cd /var/log/ksweep && SINFO_PARTITION=gpu check_idle.sh /etc/ksweep/contract.yaml
#
# A contract is for one kind of node, so name their partition. A check gives way to other jobs,
# and is dropped if its node stays busy.
set -euo pipefail

: "${1:?usage: check_idle.sh CONTRACT.yaml}"
[[ -r $1 ]] || { echo "check_idle.sh: cannot read $1" >&2; exit 2; }

# A state with a suffix, such as idle~ or idle*, is a node that is off or does not answer.
sinfo --noheader --Node --format='%N %R %t' | awk '$3 == "idle" && !seen[$1]++ { print $1, $2 }' |
    while read -r node partition; do
        sbatch --parsable --nodelist="$node" --partition="$partition" --nice=10000 \
            --deadline=now+15minutes --output="check-$node-%j.log" "$(dirname "$0")/check.sbatch" "$@"
    done
