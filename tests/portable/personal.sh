#!/bin/bash
# With only the archive, jobs go on after a logout and a reboot where the user may linger.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

aprun=/opt/psched/bin/aprun
if ((HOST_BOOT == 2)); then
  await '[[ -e ~ann/ran-2 ]]'
  expect "after a reboot a waiting task runs, with nobody logged in" test -z "$(loginctl --no-legend)"
  expect "the job of a user who may not linger waits" test ! -e ~bob/ran-2
  on bob "$aprun --detach true" 2>said
  await '[[ -e ~bob/ran-2 ]]'
  expect "it goes on at their next aprun, and they are not told again" test ! -s said
  loginctl disable-linger ann
  await '! pgrep -u ann psched >/dev/null'
  on ann "$aprun --detach true"
  expect "a user who has turned lingering off is not overruled" test ! -e /var/lib/systemd/linger/ann
  exit
fi

dpkg --no-triggers --purge psched >/dev/null
mkdir -p /opt/psched /etc/systemd/logind.conf.d
tar -xf /usr/local/bin/psched-*.tar.gz -C /opt/psched --strip-components 1
printf '[Login]\nKillUserProcesses=yes\n' >/etc/systemd/logind.conf.d/kill.conf
systemctl kill -s HUP systemd-logind
cat >/etc/polkit-1/rules.d/bob.rules <<'END'
polkit.addRule(function(action, subject) { if (subject.user == "bob") return polkit.Result.NO; });
END
systemctl restart polkit
program task <<'END'
touch "ran-$PSCHED_ARRAY_INDEX"
((PSCHED_ARRAY_INDEX == 2)) || exec sleep 9999
END

on ann "$aprun -q sh -c 'touch up; until [ -e go ]; do sleep 0.3; done; exit 7'" &
foreground=$!
await '[[ -e ~ann/up ]]'
on ann "$aprun --detach --array 1-2%1 task" 2>said
expect "ann is told that she now lingers ($(<said))" grep -q 'lingering is now on' said
touch ~ann/go
wait "$foreground"
expect "the daemon's move to its unit disturbs no application" test $? = 7
on bob "$aprun --detach --array 1-2%1 task" 2>said
expect "bob is told what he loses ($(<said))" grep -q 'after a logout or a reboot your jobs wait' said
on bob "$aprun --detach --hold true" 2>said
expect "only once" test ! -s said
await '[[ -e ~ann/ran-1 && -e ~bob/ran-1 ]]'

log_out bob
ssh -q -O exit -S /run/login-ann ann@localhost
# shellcheck disable=SC2016  # await evaluates it.
await '[[ -z $(loginctl --no-legend) ]]'
expect "ann's task outlasts her logout" pgrep -u ann -x sleep
expect "bob's does not" test -z "$(pgrep -u bob)"
((failures == 0)) && reboot-host
