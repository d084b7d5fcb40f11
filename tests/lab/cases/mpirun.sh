# shellcheck shell=bash
# The manual's line for Open MPI.

need_packages openmpi-bin
start_network
start_sshd
write_launch_plans
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm_rsh_agent="ssh -F $SSH_CONFIG" OMPI_MCA_plm_rsh_no_tree_spawn=1
printf 'n%s slots=8\n' 1 2 3 4 >hosts

spawn 0 mpirun mpirun --hostfile hosts --map-by ppr:1:node --bind-to none -x STALLBENCH_TOKEN \
  "$BIN" agent --join "$HUB:$PORT"
mpirun=$!
exits 0 coordinate 'n[1-4]' brief.toml --out out
expect out/result.json "one agent a node, with all its CPUs" \
  "[.nodes[].name] == [\"n1\", \"n2\", \"n3\", \"n4\"] and all(.nodes[]; .cpus == $(nproc))"
exits 0 wait "$mpirun"
