#!/bin/bash
# Run by test_systemd.py as a unit of a real systemd that has psched installed. Prints what it sees.
set -u
fact() { echo "$1: ${*:2}"; }
state() { psview --json | tr -d ' \n' | grep -o '"state":"[a-z]*"' | tail -n 1 | cut -d'"' -f4; }

systemctl start psched
setpriv --reuid 61001 --regid 61001 --clear-groups \
  aprun -q sh -c 'cat /proc/self/cgroup; read -r _ </run/bell; exit 7' >/run/job.out &
job=$!
until [[ -s /run/job.out ]]; do sleep 0.1; done
fact cgroup "$(</run/job.out)"
fact caveats "$(psview | grep -c Without)"

systemctl restart psched
fact "after a restart" "$(state)"
for verb in restart try-restart stop; do systemctl "$verb" psched-apteams 2>/dev/null; done
fact "after needrestart" "$(state)"
systemctl daemon-reload
systemctl try-restart psched
fact "after an upgrade" "$(state)"
first=$(systemctl show -P MainPID psched)
kill -9 "$first"
until [[ $(systemctl show -P MainPID psched) != "$first" ]] && systemctl -q is-active psched; do
  sleep 0.1
done
fact "after kill -9" "$(state)"
systemctl stop psched
fact "while stopped" "$(aprun true 2>&1)"
systemctl start psched
echo >/run/bell
wait "$job"
fact status $?
fact history "$(psview --history --csv | grep -c 'exit 7')"

# A detached job is the daemon's child, and has to outlive it too.
detached=$(setpriv --reuid 61001 --regid 61001 --clear-groups aprun --detach --output /dev/shm/out \
  sh -c 'id -u; read -r _ </run/bell; exit 9')
until [[ -s /dev/shm/out ]]; do sleep 0.1; done
systemctl restart psched
echo >/run/bell
apwait "$detached" 2>/dev/null
fact detached "status $?, user $(head -n 1 /dev/shm/out), $(stat -c '%a %U' /var/lib/psched/queue)"

# Work that bypasses aprun stays in its unit while it is controlled, and is put back afterwards.
psmgr -c "set /Outside/Control true" 2>/dev/null
systemd-run -q --slice user --unit login setpriv --reuid 61002 sh -c 'while :; do :; done'
outsider=$(systemctl show -P MainPID login)
until grep -q outside "/proc/$outsider/cgroup"; do sleep 0.1; done
systemctl daemon-reload
fact controlled "$(<"/proc/$outsider/cgroup")"
kill -9 "$(systemctl show -P MainPID psched)"
while grep -q outside "/proc/$outsider/cgroup"; do sleep 0.02; done
fact released "$(<"/proc/$outsider/cgroup")"
until grep -q outside "/proc/$outsider/cgroup"; do sleep 0.1; done
systemctl stop login
fact "after its unit" "$(find /sys/fs/cgroup/user.slice -name '*outside' | wc -l)"

# A shutdown stops the unit as a dependency, which is not refused.
systemctl stop psched.slice
fact "after its slice" "$(systemctl is-active psched-apteams)"
