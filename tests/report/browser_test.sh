#!/usr/bin/env bash
# Runs viewer/test in headless Chromium, on the traces of scenes.hpp.
#
# usage: browser_test.sh LOOKBACK REPORT_TEST [NODE_TEST_OPTION...]
set -euo pipefail
# shellcheck source=scripts/lib/viewer.sh
source "$(dirname "$0")/../../scripts/lib/viewer.sh"

if ! { install_viewer_tools && install_chromium; }; then
  echo "missing package: Chromium, or Node.js 20"
  exit 77
fi

LOOKBACK_COMMAND=$(realpath "$1")
REPORT_SCENES=$(mktemp -d)
export LOOKBACK_COMMAND REPORT_SCENES
trap 'rm -rf "$REPORT_SCENES"' EXIT
"$2" --gtest_filter=Report.EverySceneGivesAPage --gtest_brief=1

cd "$viewer_root"
npm run --silent tools
node --test-reporter=spec "${@:3}" build/test/viewer.test.js
