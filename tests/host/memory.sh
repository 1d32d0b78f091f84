#!/bin/bash
# Work without -m that needs three times the memory all completes, and the kernel kills nothing.
# /usr/local/bin/seeds names the loads: a word for each of the three modes, with commas in it.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

memory=$(awk '/^MemTotal/ { print int($2 / 1024) }' /proc/meminfo)
users=(ann bob)
kills() { awk '$1 == "oom_kill" { print $2 }' /proc/vmstat; }
logged() { journalctl -u psched --no-pager | grep -q "$1"; }
# What the applications may have, in hundredths.
part_of_room() {
  echo $(($(sort -n /sys/fs/cgroup/psched.slice/psched-apteams.service/*/memory.high | tail -1) * $1 / 100 >> 20))
}

# completes PREFIX SEED: with a prefix, ann runs all of it.
completes() {
  local user command batches=() batch status=0 before began=$SECONDS
  before=$(kills)
  while read -r user command; do
    on "${users[${#1} ? 0 : user]}" "$1$command" &
    batches+=($!)
  done < <(memory_loads.py "$2" "$memory")
  for batch in "${batches[@]}"; do wait "$batch" || status=1; done
  echo "load $2 took $((SECONDS - began)) s"
  ((status == 0 && ${#batches[@]} > 0 && $(kills) == before))
}

read -ra seeds </usr/local/bin/seeds
loads_for() { tr , ' ' <<<"${seeds[$1]}"; }
kills_at_start=$(kills)
# Or tasks that fit in the memory together would fail on its own limit.
mount -o remount,size=100% /dev/shm
on ann true
on bob true
daemon=$(systemctl show -P MainPID psched)
expect "the daemon is locked in memory" grep -q '^VmLck:\s*[1-9]' "/proc/$daemon/status"

for seed in $(loads_for 0); do expect "load $seed completes without swap" completes '' "$seed"; done
# Two programs, since a sibling would be stopped before it was in the way.
cp /usr/local/bin/{grow,swell}
pair=$(printf " \$(aprun -q --detach %s slow $(part_of_room 92) 4)" grow swell)
expect "two that block each other both complete" on ann "apwait $pair"
expect "since one was checkpointed" logged 'is checkpointed.*and stopped'
on ann "aprun -q grow once $memory 1" 2>said
expect "one that can never fit is ended, and told why" grep -q 'the machine was short of memory' said
expect "the daemon has lived through it" test "$(systemctl show -P MainPID psched)" = "$daemon"

systemctl stop psched
as_user='export PSCHED_DIR=/tmp/personal; '
on ann 'mkdir /tmp/personal; echo set /Kernel/Backend signals >/tmp/personal/psched.conf'
on ann "$as_user aprun -q true"
for seed in $(loads_for 1); do expect "load $seed completes under signals" completes "$as_user" "$seed"; done
on ann "$as_user psmgr -c shutdown"

fallocate -l 1500M /var/tmp/swap
chmod 600 /var/tmp/swap
mkswap -q /var/tmp/swap
swapon /var/tmp/swap
systemctl start psched
for seed in $(loads_for 2); do expect "load $seed completes with swap" completes '' "$seed"; done
expect "two that block each other both complete" on bob "apwait $pair"
expect "since one went to swap" logged 'is parked in swap'

most=$(part_of_room 60)
long=$(on ann "aprun -q --detach --time 9h -m $most --output long hog small=$((most - 20))")
await 'grep -qs ready ~ann/long'
expect "a short job starts though memory is full" on bob "aprun -q --time 1m -m $most grow once $((most - 20)) 0"
await "! psview | grep -q parked"
apkill -USR1 "$long"
expect "and the long one comes back whole" apwait "$long"
expect "the kernel has killed nothing" test "$(kills)" = "$kills_at_start"
swapoff /var/tmp/swap
rm -r /var/tmp/swap /tmp/personal
