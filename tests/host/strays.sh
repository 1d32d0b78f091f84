#!/bin/bash
# A process that systemd takes out of its apteam is still stopped, bound, counted and ended with it.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

# The second spinner has lost its parent.
program leave <<END
sleep 0.5
(systemd-run -q --user --scope $spin &)
systemd-run -q --user --scope $spin
END
on ann 'aprun leave' 2>said &
await_spinners 2
for pid in $(spinners); do await "[[ \$(group_of $pid) == /psched.slice/*/app* ]]"; done
group=$(group_of "$pid")
apid=${group##*app}
await "grep -q 'Cpus_allowed_list:.[01]$' /proc/$pid/status"
await "grep -q 'another cgroup' said"

psmgr -c "suspend $apid"
mapfile -t pids < <(spinners)
before=$(ticks "${pids[@]}")
sleep 2
expect "they are stopped with it" test "$(ticks "${pids[@]}")" = "$before"
apkill -KILL "$apid"
await_spinners 0
wait

# Some of these are bound to be on their way into the scope when psched looks.
program scopes <<'END'
sleep 0.3
for _ in 1 2 3 4; do systemd-run -q --user --scope sleep 0.5 || echo failed & done
wait
END
said=$(on ann 'for _ in {1..10}; do aprun -q scopes; done')
expect "systemd-run itself is not disturbed" test -z "$said"

program burn <<'END'
sleep 0.5
systemd-run -q --user --scope perl -e '1 while (times)[0] + (times)[1] < 2'
END
on ann 'aprun -q burn'
seconds=$(psview --history --json | grep -o '"cpu_time_s": *[0-9]*' | grep -o '[0-9]*$' | tail -n 1)
expect "their time is counted ($seconds s)" between 2 "$seconds" 9

on ann "aprun -q -m 30 sh -c 'sleep 0.5; systemd-run -q --user --scope hog small=80'" &>said
expect "and their memory" grep -q 'memory limit' said
