# shellcheck shell=bash
# --slurm in a real four-node Slurm, under salloc and sbatch.

start_network
add_dead_interface
start_slurm
write_launch_plans
RUN=("$BIN" run --slurm --target shared)
CPUS=$(nproc)
ONE_EACH="[.nodes[] | [.name, .hostname, .cpus]] == [range(1; 5) | [\"n\(.)\", \"host\(.)\", $CPUS]]"

exits 2 on 0 "${RUN[@]}" brief.toml --out outside
said 'only inside a Slurm allocation'

exits 0 on 0 env SRUN_CPUS_PER_TASK=1 salloc --nodes 4 --ntasks $((4 * CPUS)) --cpus-per-task 1 \
  "${RUN[@]}" brief.toml --out salloc
expect salloc/result.json "a job of many tasks gets one agent a node, with all its CPUs" "$ONE_EACH"
expect salloc/result.json "all wrote" 'm("save"; "write_bytes") == 4 * 65536'

# The script runs on n1, where other nodes can't reach the first address.
on 1 ip link add dead1 up type bridge
on 1 ip addr add 10.55.0.1/24 dev dead1
exits 0 on 0 env PATH="$DIR:$PATH" sbatch --nodes 4 "$REPO/deploy/slurm/stallbench.sbatch" \
  brief.toml --target shared --out sbatch
within 60 grep -qs 'saved in' stallbench-2.log
within 30 slurm_is_idle
expect sbatch/result.json "the example script runs" ".status == \"passed\" and $ONE_EACH"

exits 0 on 0 env PATH="$DIR:$PATH" sbatch --nodes 4 "$REPO/deploy/slurm/stallbench.sbatch" \
  long.toml --target shared --out cancelled
within 60 is_writing
on 0 scancel --batch --signal=TERM 3
within 60 slurm_is_idle
expect cancelled/result.json "the script's signal stops the run in order" '.status == "interrupted"'
is_empty shared || fail "the interrupted run left data"

cat >flawed <<EOF
#!/bin/sh
[ "\$SLURMD_NODENAME" = n3 ] && exec "$DIR/absent"
exec "$BIN" "\$@"
EOF
chmod +x flawed
exits 3 on 0 salloc --nodes 4 "${RUN[@]}" brief.toml --out flawed.out --remote-binary "$DIR/flawed"
expect flawed.out/result.json "a node whose agent can't start is named, with the cause" \
  '.problems | length == 1 and .[0].node == "n3" and (.[0].message | test("absent: not found"))'

spawn 0 lost salloc --nodes 4 "${RUN[@]}" long.toml --out lost --advertise "$HUB"
job=$!
within 60 is_writing
no_token_is_visible
# With the coordinator held back, Slurm has the time to kill the others if it is going to.
coordinator=$(agents_on 0)
kill -STOP "$coordinator"
kill -KILL "$(agents_on 2)"
sleep 3
(($(agents_on 1 3 4 | wc -l) == 3)) || fail "Slurm killed the other agents"
kill -CONT "$coordinator"
exits 3 wait "$job"
expect lost/result.json "only the killed agent is lost" '[.problems[].node | values] | unique == ["n2"]'
is_empty shared || fail "the others didn't clean up"

# The allocation outlives the coordinator, so that it isn't Slurm that ends the agents.
# shellcheck disable=SC2016
spawn 0 killed salloc --nodes 4 sh -c '"$@"; exec sleep 60' sh "${RUN[@]}" long.toml --out killed
disown
within 60 is_writing
kill -KILL "$(agents_on 0)"
within 20 no_agent_is_left
echo "ok: a killed coordinator leaves no agent"
