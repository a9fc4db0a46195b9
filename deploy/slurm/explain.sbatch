#!/bin/bash
# Runs a command with srun, and then prints what stopped or slowed it:  sbatch --nodes=8 --gpus-per-node=8 explain.sbatch COMMAND...
# The job is requeued only if it failed because of the hardware, and at most MAX_REQUEUES times. JOB_FLAGS are further flags for "job".
#SBATCH --requeue
#SBATCH --open-mode=append

# The job's output also has its earlier runs, so this run's is kept apart. PyTorch's dumps go beside it, where every node can write.
run=$(mktemp -d "${SLURM_SUBMIT_DIR:-.}/.job-$SLURM_JOB_ID.XXXXXX") || exit
export TORCH_NCCL_TRACE_BUFFER_SIZE=${TORCH_NCCL_TRACE_BUFFER_SIZE:-2000} TORCH_NCCL_DUMP_ON_TIMEOUT=1
export TORCH_FR_DUMP_TEMP_FILE=$run/trace_rank_ TORCH_NCCL_DEBUG_INFO_TEMP_FILE=$run/trace_rank_

srun --label --kill-on-bad-exit "$@" 2>&1 | tee "$run/output"
status=${PIPESTATUS[0]}

files=("$run/output")
if [ -n "$(find "$run" -name 'trace_rank_*' -print -quit)" ]; then
	files+=("$run")
fi
# shellcheck disable=SC2086 # JOB_FLAGS holds several words
gpu_node_exporter job "$SLURM_JOB_ID" --exit-code="$status" $JOB_FLAGS -- "${files[@]}"
cause=$?
rm "$run/output"
rmdir "$run" 2>/dev/null || echo "The Flight Recorder's dumps are in $run"

# A part that only slowed a job which succeeded gives 2 as well.
if [ "$status" != 0 ] && [ "$cause" = 2 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt "${MAX_REQUEUES:-3}" ]; then
	scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
