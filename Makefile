# Each target first installs what it lacks (tools/setup.sh), and then uses one of CMakePresets.json.
#   make test JOBS=8 CMAKE_FLAGS=-DSENONE_CUDA=OFF
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
SANITIZE ?= address,undefined
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?=
# Where tools/setup.sh puts a compiler or a CMake that is newer than the default one.
export PATH := $(CURDIR)/build/deps/bin:$(PATH)

.PHONY: build demo install package test sanitize fuzz gcc13 lint format clean

# A first build leaves the tests out, so that it needs no GoogleTest.
build:
	@tools/setup.sh build
	cmake --preset release $(if $(wildcard build/CMakeCache.txt),,-DSENONE_TESTS=OFF) $(CMAKE_FLAGS)
	cmake --build --preset release -j $(JOBS) --target programs senone-streaming

demo: build
	@tools/setup.sh recipes
	@egs/demo/run.sh

install: build
	cmake --install build --strip --prefix "$(PREFIX)"

package: build
	@tools/setup.sh package
	cpack --config build/CPackConfig.cmake

test:
	@tools/setup.sh build test
	cmake --preset release -DSENONE_TESTS=ON $(CMAKE_FLAGS)
	cmake --build --preset release -j $(JOBS)
	ctest --preset release -j $(JOBS)

sanitize: preset = sanitize-$(if $(findstring thread,$(SANITIZE)),thread,address)
sanitize:
	@tools/setup.sh build test
	cmake --preset $(preset) -DSENONE_SANITIZE=$(SANITIZE) $(CMAKE_FLAGS)
	cmake --build --preset $(preset) -j $(JOBS)
	ctest --preset $(preset) -j $(JOBS)

fuzz:
	@tools/setup.sh build fuzz
	cmake --preset fuzz $(CMAKE_FLAGS)
	cmake --build --preset fuzz -j $(JOBS)
	tests/fuzz/run.sh build/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

gcc13:
	@tools/setup.sh build test gcc13
	cmake --preset gcc13 $(CMAKE_FLAGS)
	cmake --build --preset gcc13 -j $(JOBS)

lint:
	@tools/setup.sh build test lint python
	JOBS=$(JOBS) tools/lint.sh

format:
	@tools/setup.sh lint
	tools/lint.sh --format

clean:
	rm -rf build
