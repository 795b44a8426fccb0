# shellcheck shell=bash
# What checking, testing and measuring the viewer need. Building and running Lookback need none of it.
# shellcheck source=scripts/lib/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

viewer_root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../viewer")

# Node.js, and the packages of viewer/package-lock.json.
install_viewer_tools() {
  if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
    install_packages nodejs npm || return
  fi
  if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; then
    echo "The viewer's tools need Node.js 20 or later on the PATH; this is $(node --version)" >&2
    return 1
  fi
  local installed=$viewer_root/node_modules/.installed-lock.json
  cmp -s "$viewer_root/package-lock.json" "$installed" && return
  echo "Installing the viewer's tools into $viewer_root/node_modules" >&2
  (cd "$viewer_root" && npm ci >&2) && cp "$viewer_root/package-lock.json" "$installed"
}

# Exports CHROMIUM, the path of the browser, unless it is set already.
install_chromium() {
  local name
  for name in "${CHROMIUM:-chromium}" chromium-browser google-chrome; do
    CHROMIUM=$(command -v "$name") && export CHROMIUM && return
  done
  install_packages chromium fonts-dejavu-core && CHROMIUM=$(command -v chromium) && export CHROMIUM
}
