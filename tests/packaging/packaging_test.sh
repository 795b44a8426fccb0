#!/usr/bin/env bash
# Uses Lookback as another project would. usage: packaging_test.sh TEST SOURCE BUILD PREFIX
set -euo pipefail

test_name=$1 source_dir=$2 build_dir=$3 prefix=$4
consumer=$source_dir/tests/packaging/consumer

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset "${!LOOKBACK@}" LD_LIBRARY_PATH CFLAGS CXXFLAGS CMAKE_BUILD_TYPE
export LOOKBACK_DIR=$scratch/buffers

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

expect_equal() {
  [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# Runs a program, leaving its buffer behind and its pid in $pid.
run_and_keep_buffer() {
  LOOKBACK_KEEP=always "$@" &
  pid=$!
  wait "$pid"
}

expect_event_from() {
  run_and_keep_buffer "$@"
  "$prefix/bin/lookback" print "pid:$pid" --json >events
  grep '"name":"consumer.hello".*"answer":42' events || fail "no event from $*: $(<events)"
}

needed_by() {
  readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}

expect_linked() {
  local how=static
  [[ $(needed_by "$2") != *liblookback.so* ]] || how=shared
  expect_equal "$how" "$1"
}

library_dir() {
  dirname "$(find "$prefix" -name liblookback.a)"
}

# Builds the consumer in ./consumer, where CMake can find nothing outside the given folder.
build_consumer() {
  "$CMAKE" -S "$consumer" -B consumer -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
    -DCMAKE_FIND_ROOT_PATH="$1" -DCMAKE_PREFIX_PATH="$1" \
    -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY,INCLUDE}=ONLY "${@:2}"
  "$CMAKE" --build consumer
}

expect_both_installed_libraries_record() {
  build_consumer "$prefix" -DLANGUAGE="$1"
  expect_linked shared consumer/record
  expect_event_from consumer/record
  expect_linked static consumer/record_static
  expect_event_from consumer/record_static
}

# compile_with_pkg_config PACKAGE COMPILER ARGUMENT...
compile_with_pkg_config() {
  local flags
  read -ra flags < <(PKG_CONFIG_LIBDIR=$(library_dir)/pkgconfig pkg-config --cflags --libs "$1")
  "${@:2}" -Wall -Wextra -Wpedantic -Werror "${flags[@]}" -Wl,-rpath,"$(library_dir)"
}

# A repository of the sources as they are now, committed or not.
make_repository() {
  mkdir repository
  cp -r "$source_dir"/{CMakeLists.txt,cmake,compat,include,src} repository
  local git=(env GIT_CONFIG_GLOBAL=/dev/null git -C repository)
  "${git[@]}" init --quiet --initial-branch=main
  "${git[@]}" add .
  "${git[@]}" -c user.name=test -c user.email=test@localhost commit --quiet --message=Sources
}

# expect_library_alone FILE CMAKE_OPTION...: it is all that is built, and nothing else changes.
expect_library_alone() {
  build_consumer "$scratch/nothing" "${@:2}"
  expect_event_from consumer/record
  expect_equal "$(find consumer -name 'lib*.a' -printf %f -o -name 'lib*.so' -printf %f)" "$1"

  local compile
  compile=$(grep '"command".*/consumer/record\.c' consumer/compile_commands.json)
  compile=${compile/ -DLOOKBACK_SHARED/}
  [[ ! $compile =~ \ -(W|f|O|D|m|I[^\ ]*/src\ ) ]] || fail "flags leaked: $compile"
  grep -x 'CMAKE_BUILD_TYPE:STRING=' consumer/CMakeCache.txt || fail "the build type was set"
  if grep -r '^add_test' consumer --include=CTestTestfile.cmake; then fail "tests were added"; fi
  "$CMAKE" --install consumer --prefix installed
  [[ ! -e installed ]] || fail "files were installed"
}

InstallationCanBeMoved() {
  rm -rf "$prefix"
  "$CMAKE" --install "$build_dir" --prefix "$scratch/first"
  mv first "$prefix"
  if grep -rlIF -e "$scratch/" -e "$source_dir/" -e "$build_dir/" "$prefix"; then
    fail "these files name the place where they were built or installed"
  fi
  "$prefix/bin/lookback" ps
}

RecordingLibraryNeedsOnlyLibc() {
  expect_equal "$(needed_by "$(library_dir)/liblookback.so" | grep -v '^ld-linux')" libc.so.6
}

# Without those of the reader's inner namespaces, which no public header declares.
exported_by() {
  nm --dynamic --defined-only --demangle "$(library_dir)/$1" | sed -n 's/^[0-9a-f]* [TBD] //p' |
    sed 's/\[abi:[a-z0-9]*\]//; s/(.*//' | grep -v '^lookback::[a-z]*::' | sort -u
}

LibrariesExportEveryReleasedSymbol() {
  local library gone
  for library in liblookback liblookback-reader; do
    gone=$(comm -23 <(sort "$source_dir/tests/packaging/$library.symbols") <(exported_by $library.so))
    expect_equal "$gone" ""
  done
  diff <(sort "$source_dir/tests/packaging/liblookback.symbols") <(exported_by liblookback.so) ||
    fail "add the new symbols to liblookback.symbols"
}

ManualPageHasEveryCommandAndOption() {
  local name option
  LC_ALL=C groff -man -Tascii -P-cbou -ww "$prefix/share/man/man1/lookback.1" >page 2>warnings
  expect_equal "$(<warnings)" ""
  for name in $("$prefix/bin/lookback" --help | awk '/^  [a-z]/ { print $1 }'); do
    grep -q "^ *lookback $name \[OPTIONS\]" page || fail "$name is missing"
    for option in $("$prefix/bin/lookback" "$name" --help | awk '/^  -/ { print $1 }'); do
      [[ $option == --help ]] || grep -q -e "^ *$option" page || fail "$option is missing"
    done
  done
}

completed_by_bash() {
  # shellcheck source=packaging/lookback.bash
  source "$prefix/share/bash-completion/completions/lookback"
  COMP_WORDS=(lookback "$@") COMP_CWORD=$#
  _lookback "$prefix/bin/lookback" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "${COMPREPLY[*]}"
}

BashCompletesCommandsOptionsAndPids() {
  expect_equal "$(completed_by_bash sna)" snapshot
  expect_equal "$(completed_by_bash print 41 --js)" --json
  expect_equal "$(completed_by_bash record --mode d)" discard
  compile_with_pkg_config lookback "$CC" "$consumer/record.c" -o record
  run_and_keep_buffer ./record
  expect_equal "$(completed_by_bash list "")" "$pid"
  expect_equal "$(completed_by_bash print rec)" record
}

# completed_by_zsh TYPED EXPECTED: presses Tab in a real interactive shell.
completed_by_zsh() {
  PATH=$prefix/bin:$PATH TERM=dumb timeout 120 zsh -fs "$prefix" "$@" <<'ZSH'
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath+=(${(q)1}/share/zsh/site-functions); autoload compinit; compinit -uD"
zpty -w shell "lookback $2"$'\t\C-aecho typed: '
zpty -w shell exit
zpty -r shell screen "*typed: lookback $3*"
ZSH
}

ZshCompletesCommandsAndOptions() {
  completed_by_zsh sna snapshot
  completed_by_zsh "print 41 --js" "print 41 --json"
}

# blocks_of LANGUAGE PAGE...
blocks_of() {
  # shellcheck disable=SC2016  # these are Markdown's backticks
  sed -n '/^```'"$1"'$/,/^```$/{/^```/!p}' "${@:2}"
}

GettingStartedAndRecipesRunAsWritten() {
  local pages=("$source_dir"/docs/{getting-started,recipes}.md)
  blocks_of cpp "${pages[@]}" >shop.cpp
  # A person types slowly enough for a program to start. A script must wait for it.
  blocks_of sh "${pages[@]}" |
    sed 's/&$/\& until lookback print $! 2>\&1 | grep -q order; do kill -0 $!; done/' >typed
  # shellcheck disable=SC2016  # for the inner shell
  PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$(library_dir)/pkgconfig LD_LIBRARY_PATH=$(library_dir) \
    bash -ec 'ulimit -c 0; trap "kill -KILL \$(jobs -p) || true" EXIT; source typed' >shown
  grep 'This order took .* restock' shown || fail "the slow order was not explained: $(<shown)"
  grep 'in nanosleep, called from restock' shown || fail "its wait was not named: $(<shown)"
}

FindPackageServesCpp17() {
  expect_both_installed_libraries_record CXX
}

FindPackageServesC() {
  expect_both_installed_libraries_record C
}

FindPackageServesTheReader() {
  build_consumer "$prefix" -DLANGUAGE=CXX -DREADER=ON
  expect_equal "$(consumer/read)" consumer.hello
}

ProfileLibraryIsLinkedEitherWayOrPreloadedAndNeedsOnlyLibc() {
  expect_equal "$(needed_by "$(library_dir)/liblookback-profile.so" | grep -v '^ld-linux')" libc.so.6
  expect_equal "$(comm -23 <(exported_by liblookback.so) <(exported_by liblookback-profile.so))" ""
  compile_with_pkg_config lookback-profile "$CC" "$consumer/record.c" -o record
  build_consumer "$prefix" -DLANGUAGE=C -DPROFILE=ON
  expect_profiled() {
    expect_event_from "$@"
    "$prefix/bin/lookback" summary "pid:$pid" --json | grep '"parts":."usage","waits"' ||
      fail "$* was not profiled"
  }
  expect_profiled ./record
  expect_profiled consumer/record_profiled
  expect_profiled "$prefix/bin/lookback" run -- consumer/record_static
}

PkgConfigServesCpp17() {
  compile_with_pkg_config lookback "$CXX" -std=c++17 "$consumer/record.cpp" -o record
  expect_linked shared record
  expect_event_from ./record
}

PkgConfigServesCStatically() {
  compile_with_pkg_config lookback "$CC" -std=c11 -static "$consumer/record.c" -o record
  expect_event_from ./record
}

PkgConfigServesTheReader() {
  compile_with_pkg_config lookback-reader "$CXX" -std=c++20 "$consumer/read.cpp" -o read
  expect_equal "$(./read)" consumer.hello
}

LttngSourceBuildsThroughPkgConfigAndFindPackage() {
  local programs=$source_dir/tests/lttng/programs program
  compile_with_pkg_config lookback-lttng "$CC" -I"$programs" \
    "$programs"/{every_macro,messages,classic,modern}.c -o every_macro
  build_consumer "$prefix" -DLANGUAGE=C -DLTTNG_PROGRAMS="$programs"
  for program in ./every_macro consumer/every_macro; do
    [[ $(needed_by "$program") != *lttng* ]] || fail "$program is linked with LTTng"
    run_and_keep_buffer "$program"
    expect_equal "$("$prefix/bin/lookback" print "pid:$pid" --events '*:first' --json | wc -l)" 2
  done
  [[ ! -e $prefix/include/lttng ]] || fail "the headers would shadow LTTng's for everyone"
}

DropInAnswersToLttngsNames() {
  local user=$source_dir/tests/packaging/lttng_user drop_in flags version program
  drop_in=$(library_dir)/lookback/lttng-ust
  version=$(PKG_CONFIG_PATH=$drop_in/lib/pkgconfig pkg-config --modversion lttng-ust)
  read -ra flags < <(
    PKG_CONFIG_PATH=$drop_in/lib/pkgconfig pkg-config --cflags --libs 'lttng-ust >= 2.13')
  "$CC" "$user/hello.c" "${flags[@]}" -Wl,-rpath,"$drop_in/lib" -o by_pkg_config
  "$CC" "$user/hello.c" "${flags[@]}" -static -o static
  CPATH=$drop_in/include LIBRARY_PATH=$drop_in/lib LD_RUN_PATH=$drop_in/lib \
    "$CC" "$user/hello.c" -Wl,--no-as-needed -llttng-ust{,-common,-fork} -o by_name
  CMAKE_PREFIX_PATH=$drop_in "$CMAKE" -S "$user" -B by_cmake
  "$CMAKE" --build by_cmake
  for program in ./by_pkg_config ./static ./by_name by_cmake/hello; do
    [[ $(needed_by "$program") != *lttng* ]] || fail "$program is linked with LTTng"
    run_and_keep_buffer "$program"
    "$prefix/bin/lookback" print "pid:$pid" | grep -F "msg=\"$version is $version\""
  done
}

DropInIsNotFoundUnasked() {
  if PKG_CONFIG_LIBDIR=$(library_dir)/pkgconfig pkg-config lttng-ust; then
    fail "pkg-config finds lttng-ust beside lookback"
  fi
  expect_equal "$(find "$(library_dir)" -maxdepth 1 -name '*lttng*')" ""
  local consumer=$source_dir/tests/packaging/lttng_user
  if build_consumer "$prefix" 2>errors; then
    fail "CMake finds LTTngUST in the prefix"
  fi
  grep 'Could NOT find LTTngUST' errors
}

FetchContentGivesCpp17TheStaticLibraryAlone() {
  make_repository
  expect_library_alone liblookback.a -DLANGUAGE=CXX -DGIT_URL="file://$scratch/repository"
}

FetchContentGivesCTheStaticLibraryAlone() {
  make_repository
  expect_library_alone liblookback.a -DLANGUAGE=C -DGIT_URL="file://$scratch/repository"
}

AddSubdirectoryFollowsBuildSharedLibs() {
  expect_library_alone liblookback.so \
    -DLANGUAGE=CXX -DSUBDIRECTORY="$source_dir" -DBUILD_SHARED_LIBS=ON
}

InstrumentedUnoptimisedProjectRecordsItsCalls() {
  build_consumer "$scratch/nothing" -DLANGUAGE=CXX -DSUBDIRECTORY="$source_dir" \
    -DCMAKE_CXX_FLAGS=-finstrument-functions
  expect_event_from consumer/record
  grep '"kind":"end","name":"main"' events || fail "no call of main: $(<events)"
}

InstalledCommandRecordsTheCallsOfAnUnlinkedProgram() {
  echo 'int main(void) { return 0; }' | "$CC" -finstrument-functions -x c - -o unlinked
  "$prefix/bin/lookback" record -o trace --functions -- ./unlinked
  expect_equal "$("$prefix/bin/lookback" print trace --events main --json | wc -l)" 2
}

CrossBuiltLibraryRecordsOnAarch64() {
  local toolchain=$source_dir/cmake/aarch64-linux-gnu.cmake
  "$CMAKE" -S "$source_dir" -B build --toolchain "$toolchain" \
    -DLOOKBACK_BUILD_EXAMPLES=OFF -DLOOKBACK_WERROR=ON
  "$CMAKE" --build build --parallel 2
  "$CMAKE" --install build --prefix arm
  build_consumer "$scratch/arm" -DLANGUAGE=CXX --toolchain "$toolchain"
  expect_event_from qemu-aarch64 -L /usr/aarch64-linux-gnu consumer/record
}

readonly python_hello='import lookback; lookback.event("consumer.hello", answer=42)'

PythonPackageIsInstalledUnderThePrefix() {
  PYTHONPATH=$prefix/lib/python3/dist-packages expect_event_from python3 -B -c "$python_hello"
  ls "$prefix"/share/lookback/{duckdb,spark}.sql
}

PipBuildsThePythonPackageFromTheRepository() {
  python3 -m venv environment
  environment/bin/pip install --no-index --no-cache-dir "$source_dir"
  expect_event_from environment/bin/python -c "$python_hello"
  environment/bin/pip uninstall --yes lookback
  [[ -z $(find environment -iname '*lookback*') ]] || fail "files were left behind"
}

CargoBuildsTheLibraryWhereNoneIsInstalled() {
  mkdir -p user/src
  printf '%s\n' '[package]' 'name = "user"' 'version = "0.0.0"' 'edition = "2021"' '[dependencies]' \
    "lookback = { path = '$source_dir/adapters/rust', default-features = false }" >user/Cargo.toml
  echo 'fn main() { lookback::event!("consumer.hello", answer = 42); }' >user/src/main.rs
  export CARGO_TARGET_DIR=$scratch/target
  PKG_CONFIG_LIBDIR=$scratch/nothing PKG_CONFIG_PATH='' "$source_dir/scripts/cargo" user build
  expect_linked static target/debug/user
  expect_event_from target/debug/user
  PKG_CONFIG_PATH=$(library_dir)/pkgconfig "$source_dir/scripts/cargo" user build
  expect_linked shared target/debug/user
}

CommandNeedsNoneOfTheTestsPackages() {
  "$CMAKE" -S "$source_dir" -B build -DBUILD_TESTING=OFF \
    -DCMAKE_DISABLE_FIND_PACKAGE_{GTest,rapidcheck,Python3}=ON
  "$CMAKE" --build build --target help | grep lookback_cli
}

DebAndTarballEachDoTheMainJob() {
  "$(dirname "$CMAKE")/cpack" --config "$build_dir/CPackConfig.cmake" -B packages
  [[ $(dpkg-deb --field packages/*.deb Depends) == *libdw1* ]] || fail "no dependency is named"
  dpkg-deb --extract packages/*.deb deb
  mkdir tarball
  tar --extract --file packages/*.tar.gz --directory tarball --strip-components 1
  for prefix in "$scratch/deb/usr" "$scratch/tarball"; do
    compile_with_pkg_config lookback "$CC" "$consumer/record.c" -o record
    expect_event_from ./record
    "$prefix/bin/lookback" record -o trace --force --locks -- ./record
    ls -L "$(library_dir)"/lookback/lttng-ust/{include/lookback/api.h,lib/liblttng-ust.so}
  done
}

EveryMissingPackageIsNamed() {
  if "$CMAKE" -S "$source_dir" -B build -DBUILD_TESTING=OFF \
    -DCMAKE_DISABLE_FIND_PACKAGE_{CLI11,xxHash}=ON 2>errors; then
    fail "configured without CLI11 and xxHash"
  fi
  grep 'apt-get install libcli11-dev libxxhash-dev$' errors || fail "the message was: $(<errors)"
}

"$test_name"
