# shellcheck shell=bash
# What the scripts share. Sets $root to the checkout and $build to the build directory.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# shellcheck disable=SC2034  # For the scripts that source this one.
build=$(cd "$root" && realpath -m "${PSCHED_BUILD:-build}")

# configure DIRECTORY [CMAKE OPTION]...: a directory that is set up keeps its generator.
configure() {
  local generator=(-G Ninja)
  [[ -f $1/CMakeCache.txt ]] && generator=()
  cmake -S "$root" "${generator[@]}" --log-level=WARNING -B "$@" >/dev/null
}

# compile DIRECTORY [TARGET]...
compile() {
  cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# private_apt FOLDER ARCHITECTURE RELEASE: from here on, apt sees only that part of this machine's
# Debian mirror, thinks that nothing is installed, and keeps its files in FOLDER.
private_apt() {
  local mirror
  # shellcheck disable=SC2016  # apt's own placeholder.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$' | sed -n 1p)
  mkdir -p "$1"/{lists,cache/archives}/partial
  echo "deb [arch=$2] $mirror $3 main" >"$1/sources.list"
  cat >"$1/apt.conf" <<END
APT { Architecture "$2"; Architectures "$2"; Sandbox::User "$(id -un)"; };
Dir::Etc { SourceList "$1/sources.list"; SourceParts "-"; };
Dir::State { Lists "$1/lists"; status "/dev/null"; };
Dir::Cache "$1/cache";
Debug::NoLocking true;
END
  export APT_CONFIG=$1/apt.conf
  apt-get -qq update
}

# The README's two commands install Debian's packages, whose names and versions differ elsewhere.
require_debian() {
  local name
  # shellcheck disable=SC1090,SC1091
  name=$(source "${PSCHED_OS_RELEASE:-/etc/os-release}" 2>/dev/null && echo "$ID $PRETTY_NAME") || true
  [[ $name != "debian "* ]] || return 0
  name=${name#* }
  die "this needs Debian, and this machine runs ${name:-something else}. $1"
}

# die TEXT
die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# heading TEXT
heading() {
  printf '\n== %s (at %d:%02d)\n' "$1" $((SECONDS / 60)) $((SECONDS % 60))
}

# Prints the comment that opens the running script, and exits, if the argument asks for help.
help_if_asked() {
  [[ ${1-} == --help ]] || return 0
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
  exit 0
}
