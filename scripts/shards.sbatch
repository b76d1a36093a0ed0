#!/usr/bin/env bash
# Runs experiments as a Slurm job array, a shard to a task:
#
#   sbatch --array=0-7 --cpus-per-task=16 --gpus=1 scripts/shards.sbatch 8 shards experiments/bp.toml --full
#   repro report shards/shard-* --out results
#
# After the number of shards and their folder come the arguments of `repro run`. The number is given apart from
# --array so that a lost task can be sent alone, with --array=5; it goes on from its stored trials.
# REPRO names the program if it is not on the PATH.

#SBATCH --job-name=repro
#SBATCH --nodes=1
#SBATCH --ntasks=1
# Another job on the node would disturb the times.
#SBATCH --exclusive
# All of its memory, which --exclusive does not give.
#SBATCH --mem=0
#SBATCH --output=repro-%A_%a.log
#SBATCH --open-mode=append

set -euo pipefail

if [[ $# -lt 3 || -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
    echo "usage: sbatch --array=0-<SHARDS less 1> shards.sbatch SHARDS FOLDER FILE... [options of repro run]" >&2
    exit 2
fi
shards=$1 folder=$2
shift 2

exec "${REPRO:-repro}" run --resume --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$folder/shard-$SLURM_ARRAY_TASK_ID" "$@"
