# scripts/portable --packages builds this from the files of the portable archive.
package:
  name: psched
  version: ${{ env.get("PSCHED_VERSION") }}

source:
  path: ${{ env.get("PSCHED_STAGE") }}
  use_gitignore: false

build:
  # Only root can use the service's files, and should install it from the archive or the RPM.
  script:
    - cp -a bin include lib libexec share "$PREFIX"
    - rm -r "$PREFIX"/lib/systemd "$PREFIX"/lib/tmpfiles.d "$PREFIX"/share/psched/hooks
  # The programs find their own libraries, so they hold no environment to a version of any.
  dynamic_linking:
    binary_relocation: false

requirements:
  run:
    - __glibc >=2.28

tests:
  - script:
      - export PSCHED_DIR=$PWD/run
      - test "$(aprun -q -n 1 echo it runs)" = "it runs"
      - psmgr -c shutdown

about:
  summary: Gang scheduler and migration engine for shared Linux machines
  license_file: share/doc/psched/licenses/
