#!/bin/bash
# A detached job can do what its submitter can and no more, and loses nothing when they log out.
# shellcheck source=tests/host/helpers.sh
source helpers.sh

install -m 4755 -o bob /usr/bin/id /usr/local/bin/id-of-bob
install -d -o ann /usr/local/ann
program rights <<'END'
id-of-bob -un
touch /usr/local/ann/file && echo wrote
ionice
END
on ann "apwait \$(aprun -q --detach --output free rights)
  apwait \$(setpriv --no-new-privs ionice -c 3 aprun -q --detach --output bound rights)"
expect "set-uid programs work, and /usr/local is writable" \
  test "$(paste -sd';' ~ann/free)" = "bob;wrote;none: prio 0"
expect "what the submitter gave up stays given up" test "$(paste -sd';' ~ann/bound)" = "ann;wrote;idle"

program keep <<'END'
echo data >/dev/shm/mine
segment=$(ipcmk -M 4096 | grep -o '[0-9]*$')
cat /proc/keys >keys
until [[ -e go ]]; do sleep 0.3; done
cat /dev/shm/mine
ipcrm -m "$segment" && echo segment
END
job=$(on ann 'aprun -q --detach --output kept keep')
await '[[ -e ~ann/keys ]]'
log_out ann
touch ~ann/go
apwait "$job"
expect "a logout takes no shared memory" test "$(paste -sd';' ~ann/kept)" = "data;segment"
expect "a job holds no keyring of root's" test "$(awk '$6 == 0' ~ann/keys)" = ""

cat >~ann/job <<'END'
#!/bin/sh
bash -lc 'srun -n1 printenv SLURM_STEP_ID'
touch up
until [ -e done ]; do sleep 0.3; done
END
slurm=PATH=/usr/libexec/psched/slurm/bin:\$PATH
job=$(on ann "$slurm sbatch --parsable -o said job")
await '[[ -e ~ann/up ]]'
expect "a login shell in a job finds srun" test "$(<~ann/said)" = 0
group=$(on ann "$slurm srun --jobid $job cat /proc/self/cgroup")
expect "a step from another login is in the job's cgroup ($group)" test "${group##*/}" = "app$job"
touch ~ann/done
apwait "$job"
