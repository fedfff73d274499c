# Each target installs what it needs (tools/setup.sh), and says so first.
#
#   make demo      compile a small trained model and run it; no Python, no downloaded model
#   make web       serve a page that names what is in a photo, on WebGPU or WebAssembly
#   make wasm      build the JavaScript package in web/; `npm pack` there packs it
#   make dist      a self-contained wheel, an sdist and an archive for C and C++, in dist/
#   make test      the C++ tests, natively and on emulated Arm, and the Python tests
#   make test-all  also other x86 CPUs, all GPU cases, full-size and pretrained models,
#                  a browser, a microcontroller, and each way to install
#   make pytest    only the Python tests; ARGS picks some
#   make sanitize  the C++ tests under ASan and UBSan
#   make fuzz      libFuzzer on each parser; ARGS="--help" lists the options
#   make lint      clang-format, clang-tidy, ruff, mypy and tsc; `make format` fixes the layout
#   make opinfo    all of PyTorch's OpInfo samples; `make test` runs a slice of them
#   make architectures  export each causal architecture of transformers; `make test` runs a slice
#   make operators rewrite docs/operators.md
#   make interface record the public names in tests/data/interface.txt
#   make clean     remove what was built
#   make bench     compare with other runtimes; ARGS="--help" lists the options.
#                  BENCH=bench.operators times single operators against eager PyTorch,
#                  BENCH=bench.quantization measures accuracy, BENCH=bench.scaling compile time,
#                  BENCH=bench.overheads memory, threads, calls and dynamic shapes,
#                  BENCH=bench.gpu the GPU, BENCH=bench.web WebAssembly, BENCH=bench.speech Parakeet,
#                  BENCH=bench.interchange .pte files, BENCH=bench.checksums the first result,
#                  BENCH=bench.embedding sentence vectors, BENCH=bench.server the server,
#                  BENCH=bench.whisper Whisper, and BENCH=bench.language, bench.families,
#                  bench.perplexity and bench.speculation language models
#
# `make dev` builds build/dev/bin/rushlight, and the Python package in build/dev/python. The
# package's .py files are links into python/, so only C++ needs a rebuild. To use it, nothing is
# installed: set PYTHONPATH=build/dev/python, which tests/python/conftest.py does for pytest.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rushlight
VENV := $(CACHE)/venv
PYTHON := "$(VENV)/bin/python"
BENCH ?= bench
PORT ?= 8000
JOBS ?= $(shell nproc)
# Each worker takes a run of tests, as neighbours share an export.
PYTEST := OMP_NUM_THREADS=1 $(PYTHON) -m pytest -n $(JOBS) --maxprocesses 4 --dist worksteal
CXX_FILES := git ls-files -z --cached --others --exclude-standard '*.c' '*.cpp' '*.h' '*.inc' '*.shader'

export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export CTEST_PARALLEL_LEVEL := $(JOBS)
export RUSHLIGHT_WEBGPU_LIBRARY ?= $(CACHE)/wgpu-27/lib/libwgpu_native.so
# Without bytecode, every process compiles torch and transformers from source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo dev dist wasm web test test-all pytest test-native test-arm64 test-old-x86 test-new-x86 test-swiftshader test-threads sanitize fuzz lint format opinfo architectures operators interface bench clean
.NOTPARALLEL:

demo:
	@tools/setup.sh build
	cmake --preset release
	cmake --build --preset release --target rushlight_cli read_digits
	examples/digits/demo.sh build/release/bin/rushlight

dev:
	@tools/setup.sh build dev
	cmake --preset dev
	cmake --build --preset dev

dist:
	@tools/setup.sh build dev
	PATH="$(VENV)/bin:$$PATH" tools/build_wheel.sh dist
	cmake --preset release
	cmake --build --preset release
	cpack --config build/release/CPackConfig.cmake -B dist

wasm:
	@tools/setup.sh build wasm
	cmake --preset wasm
	cmake --build --preset wasm
	tsc --project web
	cp build/wasm/bin/rushlight.wasm LICENSE web/dist/

web: dev wasm
	PYTHONPATH=build/dev/python $(PYTHON) web/demo/build.py build/web
	$(PYTHON) -m http.server $(PORT) --bind 127.0.0.1 --directory build/web

test: test-native test-arm64 wasm
	$(PYTEST)

LACKS_VNNI := $(shell grep -qsw avx512_vnni /proc/cpuinfo || echo yes)
test-all: test-native test-arm64 test-old-x86 $(if $(LACKS_VNNI),test-new-x86) test-swiftshader test-threads wasm
	RUSHLIGHT_ALL_CASES=1 ctest --preset dev -R gpu_test --timeout 7200
	@tools/setup.sh litert browser firmware
	$(PYTEST) -m ""
	$(MAKE) architectures

pytest: dev
	$(PYTEST) $(ARGS)

test-native: dev
	ctest --preset dev

WITH_SDOT := qemu-aarch64 -cpu cortex-a76 -L /usr/aarch64-linux-gnu
SDOT_CASES := *integer*
test-all: SDOT_CASES := *
test-arm64:
	@tools/setup.sh build dev emulate
	cmake --preset arm64
	cmake --build --preset arm64
	ctest --preset arm64
	$(WITH_SDOT) build/arm64/bin/kernel_test --gtest_brief=1 --gtest_filter='$(SDOT_CASES)'
	$(WITH_SDOT) build/arm64/bin/api_test --gtest_brief=1

# Catches an instruction from a newer set in code that older CPUs run too.
test-old-x86: dev
ifeq ($(shell uname -m),x86_64)
	@tools/setup.sh emulate
	set -e; for cpu in Nehalem Haswell; do for name in api kernel threads runtime; do \
	  qemu-x86_64 -cpu $$cpu build/dev/bin/$${name}_test --gtest_brief=1; done; done
endif

# Runs the AVX-512 kernels on a CPU without them. It is slow: ARGS="--gtest_filter=..." picks some.
test-new-x86: dev
ifeq ($(shell uname -m),x86_64)
	@tools/setup.sh bochs
	tools/emulate_x86.sh build/dev/bin/kernel_test $(ARGS)
endif

# A second software GPU, from Debian's Chromium. It has other limits, and none of lavapipe's code.
test-swiftshader: dev
	@tools/setup.sh swiftshader
	VK_DRIVER_FILES=/usr/lib/chromium/vk_swiftshader_icd.json RUSHLIGHT_ALL_CASES=1 \
	  ctest --preset dev -R "^gpu_test" --timeout 7200

sanitize:
	@tools/setup.sh build dev
	cmake --preset sanitize
	cmake --build --preset sanitize
	ctest --preset sanitize

test-threads:
	@tools/setup.sh build dev
	cmake --preset threads
	cmake --build --preset threads
	build/threads/bin/threads_test --gtest_brief=1
	build/threads/bin/api_test --gtest_brief=1 --gtest_filter='Load.*:CApi.*'

fuzz: dev
	@tools/setup.sh fuzz
	cmake --preset fuzz
	cmake --build --preset fuzz
	PYTHONPATH=build/dev/python:tests/python $(PYTHON) -m fuzzing $(ARGS)

lint:
	@tools/setup.sh build dev lint wasm
	$(CXX_FILES) | xargs -0 clang-format-19 --dry-run --Werror
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy --cache-dir "$(CACHE)/mypy"
	tsc --project web/demo
	tsc --project src/cli/page
	cmake --preset lint
	cmake --build --preset lint
	$(PYTHON) tools/tidy.py --jobs $(JOBS)

format:
	@tools/setup.sh dev lint
	$(CXX_FILES) | xargs -0 clang-format-19 -i
	$(PYTHON) -m ruff check --select I --fix
	$(PYTHON) -m ruff format

opinfo: dev
	PYTHONPATH=build/dev/python:tests/python $(PYTHON) -m opinfo $(ARGS)

architectures: dev
	PYTHONPATH=build/dev/python:tests/python:. $(PYTHON) -m architectures $(ARGS)

operators: dev
	PYTHONPATH=build/dev/python $(PYTHON) -m tools.operators

interface: dev
	PYTHONPATH=build/dev/python:. $(PYTHON) tests/python/test_interface.py

NEEDS_bench := litert
NEEDS_bench.language := llama
NEEDS_bench.perplexity := llama
NEEDS_bench.whisper := whisper
NEEDS_bench.web := browser
bench: dev $(if $(filter bench.web,$(BENCH)),wasm)
	@tools/setup.sh $(NEEDS_$(BENCH))
	PYTHONPATH="$(CURDIR)/build/dev/python" PATH="$(CURDIR)/build/dev/bin:$$PATH" \
	  $(PYTHON) -m $(BENCH) $(ARGS)

clean:
	rm -rf build web/dist
