#!/bin/bash
# With psched-checkpoint enabled, applications go on after a reboot, within the limits that they had.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

if ((HOST_BOOT == 1)); then
  systemctl -q enable --now psched-checkpoint
  systemctl set-property --runtime user-2001.slice MemoryMax=300M
  on ann 'aprun --detach --output job.out hog private=4 shared=1' >/dev/null
  await '[[ -s ~ann/job.out ]]'
  on ann 'aprun hog private=4 </dev/null >login.out 2>&1' &
  await '[[ -s ~ann/login.out ]]'
  reboot-host
fi

systemctl -q disable psched-checkpoint
await "((\$(psview --json | grep -cE '\"state\": *\"(posted|suspended)\"') == 0 && \$(pgrep -cx hog) == 2))"
for pid in $(pgrep -x hog); do
  expect "its submitter's limit holds" test "$(<"/sys/fs/cgroup$(group_of "$pid")/../memory.max")" = $((300 << 20))
done
for apid in 1 2; do
  apkill -USR1 "$apid"
  expect "application $apid finds its memory unchanged" apwait "$apid"
done
expect "neither started again" test "$(cat ~ann/{job,login}.out | grep -c ready)" = 2
