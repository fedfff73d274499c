#!/usr/bin/env bash
# Installs whatever is missing for the named groups, on Debian 12, Ubuntu 24.04 or later.
#
#   tools/setup.sh build    the compiler and the libraries
#   tools/setup.sh dev      ccache, GoogleTest, FFmpeg, software GPUs, and the Python environment
#   tools/setup.sh litert   a second one, for the benchmark's conversions to LiteRT
#   tools/setup.sh llama    llama.cpp built for this CPU, for the benchmark
#   tools/setup.sh whisper  whisper.cpp built for this CPU, and faster-whisper, likewise
#   tools/setup.sh emulate  the Arm cross-compiler and qemu
#   tools/setup.sh firmware the Cortex-M compiler and qemu
#   tools/setup.sh bochs    what tools/emulate_x86.sh needs (Debian only)
#   tools/setup.sh swiftshader  a second software Vulkan driver (Debian only)
#   tools/setup.sh wasm     Clang for WebAssembly, TypeScript and Node
#   tools/setup.sh browser  Chromium (Debian only), and npm
#   tools/setup.sh fuzz     Clang and libFuzzer
#   tools/setup.sh lint     clang-format and clang-tidy
set -euo pipefail

tools=$(dirname "$0")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rushlight

declare -A packages=(
  [build]="g++ make cmake ninja-build flatbuffers-compiler libflatbuffers-dev libhwy-dev
           libfmt-dev libsimdjson-dev libarchive-dev libcli11-dev libmimalloc-dev libvulkan-dev
           glslang-dev glslang-tools libpcre2-dev libutf8proc-dev libsndfile1-dev
           libsamplerate0-dev libmpg123-dev libdeflate-dev libeigen3-dev libjpeg-dev libpng-dev
           libexif-dev libcpp-httplib-dev libssl-dev libbrotli-dev pkg-config"
  [dev]="ccache git ca-certificates libgtest-dev libgmock-dev libbenchmark-dev python3-dev
         python3-venv mesa-vulkan-drivers vulkan-validationlayers espeak-ng ffmpeg
         patchelf"
  [litert]="python3-venv"
  [llama]="ca-certificates"
  [whisper]="ca-certificates"
  [emulate]="g++-aarch64-linux-gnu qemu-user"
  [firmware]="gcc-arm-none-eabi libstdc++-arm-none-eabi-newlib qemu-system-arm"
  [bochs]="bochs bochs-term bochsbios vgabios isolinux syslinux-common genisoimage cpio
           busybox-static"
  [swiftshader]="chromium-common"
  [wasm]="ccache clang-19 lld-19 llvm-19 wasi-libc libc++-19-dev-wasm32 libc++abi-19-dev-wasm32
          libclang-rt-19-dev-wasm32 node-typescript"
  [browser]="chromium fonts-dejavu-core $(command -v npm >/dev/null || echo npm)"
  [fuzz]="ccache clang-19 libclang-rt-19-dev llvm-19"
  [lint]="clang-format-19 clang-tidy-19 clang-tools-19"
)

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so this system's equivalents must be installed already: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --no-install-recommends "${missing[@]}"
}

# Prints the first interpreter that is new enough and has headers to build an extension with.
find_python() {
  local candidate check='
import ensurepip, pathlib, sys, sysconfig
assert sys.version_info >= (3, 11)
assert pathlib.Path(sysconfig.get_path("include"), "Python.h").exists()'
  for candidate in python3 /usr/bin/python3; do
    if "$candidate" -c "$check" 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "Expected Python 3.11 or later, with its headers and the venv module, but found none." >&2
  return 1
}

install_python_environment() {
  local venv=$cache/$1 requirements=$tools/$2
  # An environment stops working when the interpreter that it links to is removed.
  if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
    local python
    python=$(find_python)
    echo "Creating a Python environment in $venv"
    "$python" -m venv --clear "$venv"
  fi
  cmp --silent "$requirements" "$venv/$2" && return
  echo "Installing $requirements into $venv (this may be several GB)"
  "$venv/bin/python" -m pip install --quiet "$(grep '^uv==' "$tools/requirements.txt")"
  "$venv/bin/uv" pip install --python "$venv/bin/python" --no-deps --requirements "$requirements"
  cp "$requirements" "$venv/$2"
}

# No distribution has it. conda-forge builds it, and wgpu's Python bindings carry their makers' build.
install_wgpu_native() {
  local folder=$cache/wgpu-27
  [[ ! -e $folder/lib/libwgpu_native.so ]] || return 0
  echo "Installing wgpu-native 27 into $folder"
  rm -rf "$folder"
  if command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge --no-deps wgpu-native=27; then
    return
  fi
  "$cache/venv/bin/uv" pip install --python "$cache/venv/bin/python" --no-deps --target "$folder" wgpu==0.31.0
  mkdir -p "$folder/lib"
  cp "$folder"/wgpu/resources/libwgpu_native*.so "$folder/lib/libwgpu_native.so"
}

wanted=()
for group in "$@"; do
  read -r -d '' -a names <<<"${packages[$group]:?is not a group}" || true
  wanted+=("${names[@]}")
done
install_packages "${wanted[@]}"
if [[ " $* " == *" dev "* ]]; then
  install_python_environment venv requirements.txt
  install_wgpu_native
fi
for peer in llama whisper; do
  if [[ " $* " == *" $peer "* ]]; then install_python_environment venv "requirements-$peer.txt"; fi
done
if [[ " $* " == *" litert "* ]]; then install_python_environment litert requirements-litert.txt; fi
