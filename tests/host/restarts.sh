#!/bin/bash
# Restarts, crashes and upgrades of the daemon disturb no application, and leave no outsider frozen.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

running() { test "$(psview --json | grep -o '"pid": *[0-9]' | wc -l)" -ge 2 && test "$(pgrep -cx wait-for-go)" = 2; }
main_pid() { systemctl show -P MainPID psched; }
program wait-for-go <<'END'
until [[ -e go ]]; do sleep 0.5; done
exit "$1"
END

on ann true
on ann 'aprun -q wait-for-go 7' &
attached=$!
detached=$(on ann 'aprun -q --detach wait-for-go 9')
await running
expect "jobs are stored where only root can look" test "$(stat -c '%a %U' /var/lib/psched/queue)" = "700 root"

systemctl restart psched
for verb in restart try-restart stop; do systemctl "$verb" psched-apteams 2>/dev/null; done
await running
first=$(main_pid)
dpkg --no-triggers --install /usr/lib/booted-host/psched.deb >/dev/null
expect "an upgrade restarts the daemon" test "$(main_pid)" != "$first"
await running
first=$(main_pid)
kill -9 "$first"
await "[[ \$(main_pid) != $first ]] && systemctl -q is-active psched && running"

systemctl stop psched
on ann 'aprun true' 2>said
expect "aprun says how to start the daemon" grep -q 'systemctl start psched' said
systemctl start psched
touch ~ann/go
wait "$attached"
expect "an aprun gets its program's status" test $? = 7
apwait "$detached" 2>/dev/null
expect "so does a detached job" test $? = 9

psmgr -c "set /Outside/Control true" 2>/dev/null
on ann "$spin" 2>/dev/null &
await_spinners 1
outsider=$(spinners)
await "[[ \$(group_of $outsider) == /user.slice/*/session-*.scope/psched.*.outside ]]"
systemctl kill --kill-who=main --signal=KILL psched
await "[[ \$(group_of $outsider) == /user.slice/*/session-*.scope ]]"
await "[[ \$(group_of $outsider) == *.outside ]]"
systemctl stop user-2001.slice
expect "a controlled process ends with its login" test -z "$(spinners)$(find /sys/fs/cgroup -name '*.outside')"

# A shutdown stops the unit as a dependency, which is not refused.
systemctl stop psched.slice
expect "the slice takes the applications' unit with it" test "$(systemctl is-active psched-apteams)" = inactive
