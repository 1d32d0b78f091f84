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
