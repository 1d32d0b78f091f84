# shellcheck shell=bash
# What the booted host's scripts share. Each runs as root, and fails if any `expect` in it has.

failures=0
trap 'exit $(($? > 0 || failures > 0))' EXIT

# expect WHAT COMMAND...
expect() {
  if "${@:2}"; then
    echo "ok: $1"
  else
    echo "FAILED: $1: ${*:2}"
    failures=$((failures + 1))
  fi
}

# between LEAST VALUE MOST
between() { (($1 <= $2 && $2 <= $3)); }

# await CONDITION: ends the script if it has not held within three minutes.
await() {
  local deadline=$((SECONDS + 180))
  until eval "$1"; do
    if ((SECONDS > deadline)); then
      echo "FAILED: never: $1"
      psview
      journalctl -u psched -n 20 --no-pager
      exit 1
    fi
    sleep 0.3
  done
}

# on USER COMMAND: logging in is slow under emulation, so each user has one login until log_out.
on() { ssh -n -o ControlMaster=auto -o ControlPersist=yes -S "/run/login-$1" "$1@localhost" "$2"; }

# log_out USER: returns once logind has forgotten them.
log_out() {
  ssh -q -O exit -S "/run/login-$1" "$1@localhost"
  await "! loginctl show-user $1 &>/dev/null"
}

# program NAME: makes a command of the shell script on standard input.
program() {
  { echo '#!/bin/bash' && cat; } >"/usr/local/bin/$1"
  chmod 755 "/usr/local/bin/$1"
}

group_of() { cut -d: -f3 "/proc/$1/cgroup"; }

# ticks PID...: their CPU time together.
ticks() {
  local pid fields total=0
  for pid; do
    read -ra fields <"/proc/$pid/stat"
    total=$((total + fields[13] + fields[14]))
  done
  echo "$total"
}

# percent "PIDS" "OTHERS": the first ones' part of the CPU time that all of them get in a while.
# shellcheck disable=SC2086
percent() {
  local ours theirs
  sleep 4 # Shares settle over a few seconds.
  ours=$(ticks $1) theirs=$(ticks $2)
  sleep 8
  ours=$(($(ticks $1) - ours)) theirs=$(($(ticks $2) - theirs))
  echo $((100 * ours / (ours + theirs)))
}

# Spinners are found by their name and user; nothing else in the guest has that name.
cp -n /bin/dash /usr/local/bin/spinner
# shellcheck disable=SC2034  # For the scripts that source this one.
spin="spinner -c 'while :; do :; done'"
# shellcheck disable=SC2120  # The user is optional.
spinners() { pgrep -x ${1:+-u "$1"} spinner; }
await_spinners() { await "((\$(spinners | wc -l) == $1))"; }

end_applications() {
  apkill -KILL -u ann &>/dev/null
  apkill -KILL -u bob &>/dev/null
  await '! pgrep -x apshepherd >/dev/null'
}
