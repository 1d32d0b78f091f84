#!/bin/bash
# Run by test_reboot.py as a unit of a real systemd, in a `first` and a `second` boot.
set -u
as_ann=(setpriv --reuid 61001 --regid 61001 --clear-groups)
mkdir -p /var/lib/ann
chown 61001 /var/lib/ann
cd /var/lib/ann || exit
systemctl start psched-checkpoint

if [[ $1 == first ]]; then
  "${as_ann[@]}" aprun --detach --output job.out hog private=4 shared=1 >/dev/null
  until [[ -s job.out ]]; do sleep 0.1; done
  systemd-run -q --scope --unit session-1 "${as_ann[@]}" aprun hog private=4 >login.out 2>&1 &
  until [[ -s login.out ]]; do sleep 0.1; done
  # As at a shutdown, all are stopped at once, and only their order protects the applications.
  systemctl stop psched.slice session-1.scope
  echo "left: $(pgrep -cx hog)"
  exit
fi

while psview --json | grep -qE '"state": ?"(posted|suspended)"'; do
  psview --json | grep -o 'restart failed[^"]*' && exit
  sleep 0.1
done
for apid in 1 2; do
  apkill -USR1 "$apid"
  apwait "$apid"
  echo "status of $apid: $?"
done
echo "starts: $(cat job.out login.out | grep -c ready)"
