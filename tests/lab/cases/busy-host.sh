# shellcheck shell=bash
# A stream that kept its pace wasn't limited by the CPU, however long it queued for one.

make_volume disk
chmod 777 disk
cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)

for _ in 1 2 3; do
  taskset --cpu-list "$cpu" sh -c 'while :; do :; done' &
  defer kill $!
done

cat >plan.toml <<'PLAN'
[[workload]]
name = "paced"
kind = "stream"
ops = ["read"]
bytes_per_rank = "8MiB"
block_size = "64KiB"
throughput_limit = "1MB/s"
duration = "3s"
direct = true

[limits]
"paced.read_throughput" = ">= 0.9MB/s"
PLAN
# A batch task that wakes up waits for its turn.
via taskset --cpu-list "$cpu" chrt --batch 0
run_valid plan.toml --local 1 --target disk
verdict met "the stream kept its pace"
expect "$RESULT" "its worker mostly queued for the CPU, and hardly used it" '
  m("paced"; "client_cpu_wait_fraction") > 0.3 and m("paced"; "client_cpu_fraction") < 0.1'
expect "$RESULT" "no warning blames the CPU" 'all(.warnings[]; .code != "client_limited")'
