#!/bin/bash
# Root installs, upgrades and removes the service from the archive, and then from the RPM.
# shellcheck disable=SC2046  # Lists of pids are meant to be split.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

main_pid() { systemctl show -P MainPID psched; }

# check_upgrade COMMAND...
check_upgrade() {
  local job before
  rm -f ~ann/go
  job=$(on ann "aprun -q --detach sh -c 'touch up; until [ -e go ]; do sleep 0.3; done; exit 9'")
  await 'rm ~ann/up 2>/dev/null'
  before=$(main_pid)
  expect "$1 upgrades" "$@"
  expect "the daemon has restarted" test "$(main_pid)" != "$before"
  touch ~ann/go
  on ann "apwait $job" 2>/dev/null
  expect "the job has gone on" test $? = 9
}

dpkg --no-triggers --purge psched >/dev/null
systemctl stop psched.slice
cp /usr/local/bin/psched-*.tar.gz ~ann
on ann 'tar -xf psched-*.tar.gz && rm psched-*.tar.gz'
install=$(echo ~ann/psched-*/install-service)
expect "an ordinary user is refused" test "$(on ann "$install" 2>&1 | grep -c 'as root')" = 1
expect "one command installs the service" "$install"
expect "no file of it is the user's" test -z "$(find /usr/local/{bin,lib/psched,libexec/psched} -user ann)"
psview
expect "it has cgroups" grep -q "cgroup[12] back end" <(psview)

printf 'user ann weight=2\n' >/run/limits
psmgr -c "set /Global/LimitsFile /run/limits"
on ann "aprun -q -n 2 $spin" 2>/dev/null &
on bob "aprun -q --detach --output /dev/null -n 2 $spin" >/dev/null
await_spinners 4
part=$(percent "$(spinners ann)" "$(spinners bob)")
expect "weight 2 gets twice as much ($part%)" between 60 "$part" 73
expect "and nobody takes turns for it" test "$(psview | grep -c ' shared ')" = 2
end_applications
psmgr -c "unset /Global/LimitsFile"

check_upgrade "$install"
expect "one command removes it" "$install" --remove
expect "nothing is left" test -z "$(find /usr/local/{lib,libexec,share} -maxdepth 2 -name '*psched*')$(pgrep -x psched)"

hash -r
expect "the RPM installs" rpm --install --nodeps /usr/local/bin/psched-*.rpm
expect "its service runs" test "$(readlink "/proc/$(main_pid)/exe")" = /usr/bin/psched
check_upgrade rpm --upgrade --replacepkgs --nodeps /usr/local/bin/psched-*.rpm
expect "the RPM is removed" rpm --erase psched
expect "its service has stopped" test "$(systemctl is-active psched)" = inactive
