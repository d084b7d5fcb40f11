# shellcheck shell=bash
# A Slurm with its controller on the hub and the nodes n1 to n4, whose host names are host1 to
# host4. It binds tasks to CPUs, and by default kills a step soon after one of its tasks ends.

start_slurm() {
  need_packages slurmctld slurmd slurm-client munge
  local home=$DIR/slurm node hardware
  mkdir -p "$home"/{state,n1,n2,n3,n4}
  export SLURM_CONF=$home/conf
  mungekey -c -k "$home/key"
  on 0 munged -f -S "$home/socket" --key-file="$home/key" --pid-file="$home/munge.pid" \
    --log-file="$home/munge.log" --seed-file="$home/seed"
  hardware=$(slurmd -C | grep -oE '(CPUs|Boards|SocketsPerBoard|CoresPerSocket|ThreadsPerCore)=[0-9]+' | xargs)
  printf '%s\n' ClusterName=lab "SlurmctldHost=$(hostname -s)($HUB)" "AuthInfo=socket=$home/socket" \
    "StateSaveLocation=$home/state" "SlurmdSpoolDir=$home/%n" "SlurmctldPidFile=$home/controller.pid" \
    "SlurmdPidFile=$home/%n.pid" "SlurmctldLogFile=$DIR/slurmctld.log" "SlurmdLogFile=$home/%n.log" \
    ProctrackType=proctrack/linuxproc TaskPlugin=task/affinity MailProg=/bin/true \
    SelectType=select/cons_tres SelectTypeParameters=CR_Core KillOnBadExit=1 WaitTime=1 \
    SchedulerParameters=batch_sched_delay=0,sched_min_interval=0 \
    "NodeName=n[1-4] NodeAddr=10.77.0.[1-4] $hardware" 'PartitionName=all Nodes=ALL Default=YES' >"$SLURM_CONF"
  on 0 slurmctld
  for node in 1 2 3 4; do
    on "$node" unshare --uts sh -c "hostname host$node && slurmd -N n$node"
  done
  within 60 slurm_is_idle
}

slurm_is_idle() {
  [[ $(on 0 sinfo --noheader --format '%t %D' 2>/dev/null) == 'idle 4' ]]
}
