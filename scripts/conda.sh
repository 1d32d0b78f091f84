# shellcheck shell=bash
# What the scripts that build with conda-forge's packages share. Source common.sh first.

machine=$(uname -m)
platform=linux-${machine/x86_64/64}
conda_tools=("gxx_impl_$platform" cmake)
# Left to itself, the solver takes an old spdlog that has its own copy of fmt.
conda_libraries=(libboost-headers fmt 'spdlog>=1.15' tbb-devel libhwloc libxml2-devel libnuma libpmix=5
  nlohmann_json cli11 pugixml libsqlite zlib libedit libutf8proc gtest gmock rapidcheck)
# ICU would double the archive.
conda_pin='icu <0'

# conda_environment FOLDER ARGUMENT...: makes it, unless it was made with the same arguments.
conda_environment() {
  local folder=$1 said && shift
  [[ $(cat "$folder/.asked" 2>/dev/null) != "$*" ]] || return 0
  command -v micromamba >/dev/null ||
    die "micromamba is not in PATH. It is one file that needs no root; see docs/install.md"
  rm -rf "$folder"
  echo "Fetching conda-forge's packages into $folder" >&2
  # Or the solver would take packages that need this machine's glibc or processor.
  said=$(CONDA_OVERRIDE_GLIBC=2.28 CONDA_OVERRIDE_ARCHSPEC=$machine micromamba create --yes \
    --prefix "$folder" --override-channels --channel conda-forge "$@" 2>&1) ||
    die "micromamba has failed: $said"
  echo "$*" >"$folder/.asked"
}

# describe_library NAME VERSION: for one that conda-forge ships without its pkg-config file.
describe_library() {
  printf '%s\n' "Name: $1" "Description: $1" "Version: $2" "Cflags: -I$libraries/include" \
    "Libs: -L$libraries/lib -l$1" >"$libraries/lib/pkgconfig/$1.pc"
}

# conda_toolchain FOLDER: puts a compiler for glibc 2.28 in FOLDER/tools and psched's libraries in
# FOLDER/libraries, and points CMake at them and at nothing of the host's.
conda_toolchain() {
  local folder=$1 triplet=$machine-conda-linux-gnu
  tools=$folder/tools libraries=$folder/libraries
  conda_environment "$tools" "sysroot_$platform=2.28" "binutils_impl_$platform" ninja pkg-config help2man \
    perl patchelf "${conda_tools[@]}"
  # The compiler would put its own folder in every run path, with which a static PIE crashes.
  sed -i 's/%{!static:-rpath [^}]*}//' "$tools/lib/gcc/$triplet"/*/specs

  CONDA_PINNED_PACKAGES=$conda_pin conda_environment "$libraries" "${conda_libraries[@]}"
  # libpmix comes without its headers. This release of Open MPI is the last that has them.
  if [[ -e $libraries/lib/libpmix.so && ! -e $libraries/lib/pkgconfig/pmix.pc ]]; then
    conda_environment "$folder/pmix" --no-deps openmpi=5.0.5
    cp "$folder"/pmix/include/pmix*.h "$libraries/include"
    describe_library pmix 5
  fi

  # An activated environment, or a site's module, must not lend its own headers and libraries.
  unset CFLAGS CXXFLAGS CPPFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH \
    LD_LIBRARY_PATH PKG_CONFIG_PATH
  export PATH=$tools/bin:$tools/$triplet/bin:$PATH CC=$triplet-gcc CXX=$triplet-g++
  export CMAKE_PREFIX_PATH=$libraries PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig
  export LDFLAGS="-Wl,-rpath-link,$libraries/lib"
  # shellcheck disable=SC2034  # For the scripts that source this one.
  conda_options=(-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF -DCMAKE_POLICY_DEFAULT_CMP0167=OLD -Wno-deprecated
    "-DCMAKE_BUILD_RPATH=$libraries/lib" -DCMAKE_INSTALL_LIBDIR=lib)
}
