# shellcheck shell=bash
# Where things are, and how the scripts build them. BUILD_ROOT moves the build folders elsewhere.

source_root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_root=$(realpath --canonicalize-missing "${BUILD_ROOT:-$source_root/build}")

# configure FOLDER PRESET [CMAKE_OPTION...]
configure() {
  cmake -S "$source_root" -B "$build_root/$1" --preset "$2" --log-level=WARNING "${@:3}" >/dev/null
}

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  cmake --build "$build_root/$folder" --target "${@:-all}"
}

# Sanitizers before Clang 18 crash at random under the address randomisation of newer kernels.
without_address_randomisation() {
  if setarch --addr-no-randomize true 2>/dev/null; then
    setarch --addr-no-randomize "$@"
  else
    "$@"
  fi
}
