# shellcheck shell=bash
# The Debian and Ubuntu packages that each job needs, and their installation.

# shellcheck disable=SC2120  # further packages are optional
install_build_packages() {
  install_packages g++ cmake ninja-build libarchive-dev libbabeltrace2-dev \
    libcli11-dev libdw-dev libelf-dev libfmt-dev libxxhash-dev nlohmann-json3-dev \
    libcurl4-openssl-dev libncurses-dev libsqlite3-dev python3-dev \
    libiberty-dev libprotozero-dev libtraceevent-dev libzstd-dev libzydis-dev zlib1g-dev "$@"
}

# shellcheck disable=SC2120  # further packages are optional
install_test_packages() {
  local packages=(libgtest-dev libgmock-dev librapidcheck-dev babeltrace2 spin clang valgrind gdb
    lttng-tools liblttng-ust-dev python3-barectf uftrace
    strace python3 qemu-user git make pkg-config protobuf-compiler golang-github-google-pprof-dev
    dpkg-dev musl-tools file groff-base zsh libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0
    zip zstd redis-tools systemtap-sdt-dev tmux libspdlog-dev libgoogle-glog-dev python3-venv)
  # Ubuntu 22.04 ships the sanitizer runtimes with Clang itself.
  grep -qsx VERSION_CODENAME=jammy /etc/os-release || packages+=(libclang-rt-dev)
  packages+=("$(perf_package)")
  [[ $(uname -m) == aarch64 ]] || packages+=(g++-aarch64-linux-gnu)
  install_build_packages "${packages[@]}" "$@"
  install_rust_packages
}

# The crates that scripts/cargo has as its registry, and a toolchain if there is none.
install_rust_packages() {
  local packages=(librust-tracing-subscriber-dev librust-tracing-dev librust-tokio-dev)
  cargo clippy --version &>/dev/null || packages+=(cargo rustfmt rust-clippy)
  install_packages "${packages[@]}"
}

perf_package() {
  if grep -qsx ID=ubuntu /etc/os-release; then echo linux-tools-generic; else echo linux-perf; fi
}

# Installs those of the named packages that are missing. Only then does it need root.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "Not Debian or Ubuntu; going on as if the likes of these were installed: $*" >&2
    return
  fi
  local missing as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing and there is no sudo. As root: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # A machine that has just started often holds the lock for its own updates.
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    apt-get -qq -y -o DPkg::Lock::Timeout=600)
  "${apt[@]}" update >&2 || echo "Some package lists could not be updated; trying anyway" >&2
  "${apt[@]}" install --no-install-recommends "${missing[@]}" >&2
}

# Prints those of the named packages that no installed package is or provides.
missing_packages() {
  local installed package
  installed=$(dpkg-query -W -f='${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | tr -s ' ,' '\n')
  for package; do
    grep -qxF "$package" <<<"$installed" || echo "$package"
  done
}

# Puts one conda-forge package (NAME or NAME=VERSION) in a folder of its own; with a third argument,
# "with-dependencies", also what it needs. Fails where micromamba is not on the PATH.
install_from_conda_forge() {
  local package=$1 prefix=$2 options=(--quiet --yes)
  [[ ${3:-} == with-dependencies ]] || options+=(--no-deps)
  [[ -d $prefix/conda-meta && -n $(compgen -G "$prefix/conda-meta/${package/=/-}-*.json") ]] && return
  command -v micromamba >/dev/null || return
  echo "Installing $package from conda-forge into $prefix" >&2
  micromamba create "${options[@]}" --prefix "$prefix" \
    --override-channels --channel conda-forge "$package" >&2
}
