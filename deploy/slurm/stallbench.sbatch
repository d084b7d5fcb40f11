#!/bin/sh
# Runs a plan on every node of a job. Its arguments are those of `stallbench run`:
#
#   sbatch --nodes 64 stallbench.sbatch acceptance --target /scratch/bench
#
# stallbench must be on PATH, at the same place on every node.

#SBATCH --job-name=stallbench
#SBATCH --output=stallbench-%j.log
#SBATCH --time=2:00:00
# Whole nodes: other jobs there would be measured too, and a memory limit caps the page cache.
#SBATCH --exclusive
#SBATCH --mem=0
# A failed node then makes the run invalid, instead of ending the job before it can clean up.
#SBATCH --no-kill
#SBATCH --no-requeue
# Five minutes before the time limit, stop, save what was measured and remove the data.
#SBATCH --signal=B:TERM@300

# With exec, that signal reaches the coordinator and the job gets its exit code.
exec stallbench run "$@" --slurm
