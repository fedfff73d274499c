#!/usr/bin/env bash
# Writes an sdist to a folder, and from it a wheel that holds every library that it needs.
#
#   tools/build_wheel.sh FOLDER    with uv and auditwheel on PATH
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
uv build --no-build-isolation --python "$(command -v python)" --cache-dir "$scratch/cache" \
  --out-dir "$scratch" "$(dirname "$0")/.."
auditwheel repair --wheel-dir "$1" "$scratch"/*.whl
cp "$scratch"/*.tar.gz "$1"
