#!/usr/bin/env bash
# Compiles a trained digit reader and runs it on real handwriting. `make demo` builds the two
# programs that this needs, `rushlight` and `read_digits`, and then calls it.
set -euo pipefail

if (($# != 1)) || [[ ! -x $1 || ! -x $(dirname "$1")/read_digits ]]; then
  echo "usage: $0 PATH_TO_RUSHLIGHT  (with read_digits beside it; \`make demo\` builds both)" >&2
  exit 2
fi
programs=$(cd "$(dirname "$1")" && pwd)
here=$(dirname "$0")

# Working in a scratch folder keeps the commands shown short, and the checkout clean.
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp "$here/digits.pt2" "$here/samples.txt" "$scratch"
cd "$scratch"

step() {
  printf '\n%s\n$ %s\n\n' "$1" "${*:2}"
  "$programs/$2" "${@:3}"
}

step "1. Compile a small convolutional network, as torch.export saved it." \
  rushlight compile digits.pt2 -o digits.rush
step "2. See what the compiler made of it." \
  rushlight inspect digits.rush
step "3. Run it from C++ (examples/digits/read_digits.cpp), with no Python and no PyTorch." \
  read_digits digits.rush samples.txt
