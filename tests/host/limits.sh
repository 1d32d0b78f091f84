#!/bin/bash
# An application is confined as its submitter is, however it was started, and after a power cut.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

mknod -m 666 /dev/nothing c 240 0 # No driver has it: ENXIO where it is allowed, EPERM elsewhere.
confined="device denied;memory denied;tasks denied;writes slow;cpu slow"
report() { paste -sd';' "/home/ann/$1"; }

if ((HOST_BOOT == 2)); then
  expect "nobody has logged in" test ! -e /sys/fs/cgroup/user.slice/user-2001.slice
  psmgr -c "release $(<held)"
  apwait "$(<held)"
  expect "a job keeps its limits after a reboot" test "$(report rebooted)" = "$confined"
  await "! find /sys/fs/cgroup -name 'from-*' | grep -q ."
  rm /dev/nothing
  exit
fi

program probe <<'END'
exec 2>/dev/null
LC_ALL=C head -c0 /dev/nothing 2>&1 | grep -q 'not permitted' && echo device denied
dd if=/dev/zero of=/dev/null bs=120M count=1 iflag=fullblock status=none || echo memory denied
perl -e 'for (1 .. 70) { $p = fork // last; $p or sleep 99, exit; push @c, $p }
         kill 9, @c; 1 while wait > 0; print "tasks denied\n" if @c < 70'
began=$SECONDS
dd if=/dev/zero of=written.$$ bs=256K count=12 oflag=direct status=none
((SECONDS - began >= 2)) && echo writes slow
TIMEFORMAT=%P
percent=$({ time timeout 4 sh -c 'while :; do :; done'; } 2>&1)
((${percent%.*} < 80)) && echo cpu slow
END
disk=/dev/$(basename "$(dirname "$(grep -lx disk /sys/block/*/serial)")")
systemctl set-property --runtime user-2001.slice MemoryMax=100M MemorySwapMax=0 CPUQuota=60% \
  TasksMax=60 DevicePolicy=closed "IOWriteBandwidthMax=$disk 1M"

on ann 'aprun -q probe >plain'
expect "an aprun keeps its login's limits" test "$(report plain)" = "$confined"
on ann "apwait \$(aprun -q --detach --output outer /usr/libexec/psched/slurm/bin/sbatch -W -o inner --wrap probe)"
expect "so does a job that a detached job submits" test "$(report inner)" = "$confined"

# Each would fit alone.
on ann 'aprun -q --detach --output first hog small=50' >first
await 'grep -qs ready ~ann/first'
on ann 'systemd-run -q --user --scope -p MemoryMax=90M aprun -q hog small=50 >second' 2>/dev/null &
await 'grep -qs ready ~ann/second || ! kill -0 $! 2>/dev/null'
expect "a user's applications share the limit, from whatever scope" test "$(pgrep -cx hog)" = 1
end_applications

on ann 'aprun -q --detach --output third hog small=50' >third
await 'grep -qs ready ~ann/third'
mirror=/sys/fs/cgroup$(dirname "$(group_of "$(pgrep -x hog)")")
systemctl set-property --runtime user-2001.slice MemoryMax=200M
await "((\$(<$mirror/memory.max) > 150 << 20))"
echo "ok: a running job follows a changed limit"
on ann 'hog small=100 >login' &
await "((\$(<$mirror/memory.max) < 100 << 20))"
echo "ok: and shares it with the login"
kill -9 "$(pgrep -nx hog)"
end_applications
systemctl set-property --runtime user-2001.slice MemoryMax=100M

on bob 'LC_ALL=C aprun -q head -c0 /dev/nothing' 2>said
expect "another user is not confined" grep -q 'No such device' said
systemctl set-property --runtime user-2002.slice IPAddressDeny=any
program send <<'END'
sleep 0.5 # Until then it may still be in the login's own cgroup.
echo >/dev/udp/127.0.0.1/9
END
on bob 'LC_ALL=C aprun -q send' 2>said
expect "a filter on the network comes along" grep -q 'not permitted' said

on ann 'aprun -q --detach --hold --output rebooted probe' >held
((failures == 0)) || exit
sync
crash-host
