#!/bin/bash
# Who gets the CPUs, under the limit on tasks that systemd gives every login.
# shellcheck disable=SC2046  # Lists of pids are meant to be split.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

on ann true && on bob true
expect "logins have a limit on tasks" grep -qx '[0-9]*' /sys/fs/cgroup/user.slice/user-2001.slice/pids.max
expect "no mechanism is missing" test "$(psview | grep -c Without)" = 0

on ann "aprun -q --detach --output /dev/null --array 1-4 $spin; aprun -q --detach --output /dev/null sleep 999" >/dev/null
on bob "aprun -q --detach --output /dev/null --array 1-2 $spin" >/dev/null
await_spinners 6
part=$(percent "$(spinners bob)" "$(spinners ann)")
expect "a user with half as many detached tasks gets as much ($part%)" between 41 "$part" 59
end_applications

printf 'user ann weight=2\nuser bob weight=1\n' >/run/limits
psmgr -c "set /Global/LimitsFile /run/limits"
on ann "aprun -q -n 2 $spin" 2>/dev/null &
on bob "aprun -q --detach --output /dev/null -n 2 $spin" >/dev/null
await_spinners 4
part=$(percent "$(spinners ann)" "$(spinners bob)")
expect "a login of weight 2 gets twice a detached job of weight 1 ($part%)" between 60 "$part" 73
psmgr -c "unset /Global/LimitsFile"
end_applications

on ann "aprun -q -n 2 $spin" 2>/dev/null &
await_spinners 2
first=$(spinners)
on ann "aprun -q -n 2 --priority -2 $spin" 2>/dev/null &
await_spinners 4
part=$(percent "$first" "$(spinners | grep -vxF "$first")")
expect "two steps of priority give four times as much ($part%)" between 72 "$part" 88
end_applications

on ann "aprun -q --gang yes -d 2 $spin" 2>/dev/null &
on bob "aprun -q --gang no -n 2 $spin" 2>/dev/null &
await_spinners 3
cpu_time() { awk '$1 == "cpu" { print $5, $2 + $3 + $4 + $5 + $6 + $7 + $8 }' /proc/stat; }
read -r idle_before all_before < <(cpu_time)
part=$(percent "$(spinners ann)" "$(spinners bob)")
read -r idle all < <(cpu_time)
idle=$((100 * (idle - idle_before) / (all - all_before)))
expect "another user fills what a gang leaves ($idle% idle)" between 0 "$idle" 7
expect "and gives way in the gang's turn ($part%)" between 17 "$part" 35
end_applications

systemctl daemon-reload
on ann "aprun -q -n 2 $spin" 2>/dev/null &
await_spinners 2
on bob "taskset -c 0 $spin" 2>/dev/null &
await_spinners 3
pe=$(for pid in $(spinners ann); do grep -q 'Cpus_allowed_list:.0$' "/proc/$pid/status" && echo "$pid"; done)
part=$(percent "$pe" "$(spinners bob)")
expect "a PE weighs as much as a process that bypasses aprun ($part%)" between 42 "$part" 62
kill -9 $(spinners bob)
end_applications
