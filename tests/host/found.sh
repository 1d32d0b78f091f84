#!/bin/bash
# Parallel jobs that users start without aprun, from ssh and tmux, stay in their logins.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

job='env OMP_WAIT_POLICY=active barriers 1000000000 100'
is_found() { [[ $(group_of "$1") == /user.slice/*/session-*.scope/psched.*.app* ]]; }
take_turns() { psview --json | python3 -c 'import json, sys; sys.exit(len(json.load(sys.stdin)["parties"]) != 2)'; }

psmgr -c "set /Outside/Control true" 2>/dev/null
on ann "tmux new-session -d '$job'"
on bob true
on bob "$job" 2>/dev/null &
on bob "systemd-run -q --user $job"
await "((\$(pgrep -cx barriers) == 3))"
ann=$(pgrep -xu ann barriers)
service=$(on bob "systemctl --user show -P MainPID 'run-*.service'")
bob=$(pgrep -xu bob barriers | grep -vx "$service")
await "is_found $ann && is_found $bob && take_turns"
expect "a user's service is left alone" test "$(group_of "$service" | grep -c psched)" = 0
on bob "systemctl --user stop 'run-*.service'"

group=$(group_of "$ann")
session=$(basename "$(dirname "$group")")
expect "systemd has delegated the login" test "$(systemctl show -P Delegate "$session")" = yes
expect "and no controller with it" test -z "$(systemctl show -P DelegateControllers "$session")"
expect "its user cannot leave the group" test "$(stat -c %U "/sys/fs/cgroup${group%/*}/cgroup.procs")" = root
systemctl daemon-reload
expect "a daemon-reload leaves it there" test "$(group_of "$ann")" = "$group"

ssh -q -O exit -S /run/login-ann ann@localhost
await "[[ \$(loginctl show-user -P State ann) == closing ]]"
await "((\$(ticks $ann) > $(ticks "$ann") + 50))"
expect "in tmux it outlives a logout, as it would have" test "$(group_of "$ann")" = "$group"

psmgr -c "suspend ${group##*.app}"
systemctl kill --kill-who=main --signal=KILL psched
await "[[ ! -e /sys/fs/cgroup$group ]] && is_found $ann && take_turns"
expect "the history says that it was let go" grep -q 'let go: the daemon' <(psview --history --csv)

psmgr -c "suspend $(group_of "$bob" | sed 's/.*app//')"
systemctl stop user-2001.slice user-2002.slice
expect "they end with their logins, frozen or not" test -z "$(pgrep -x barriers)"
await "psview | grep -q '; 0 launched'"
expect "and leave no group" test -z "$(find /sys/fs/cgroup/user.slice -name 'psched.*')"
