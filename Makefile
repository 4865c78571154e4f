# Each target first installs what it lacks; see tools/setup.sh.
#   make test JOBS=8 CMAKE_FLAGS=-DSENONE_CUDA=OFF
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
SANITIZE ?= address,undefined
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?=
comma := ,

.PHONY: build demo install package test sanitize fuzz lint format clean

# A first build leaves the tests out, so that it needs no GoogleTest.
build:
	@tools/setup.sh build
	cmake -B build -G Ninja $(if $(wildcard build/CMakeCache.txt),,-DSENONE_TESTS=OFF) $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target programs senone-streaming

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
	cmake -B build -G Ninja -DSENONE_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS)
	ctest --test-dir build -j $(JOBS) --output-on-failure --no-tests=error

sanitize: folder = build/sanitize-$(firstword $(subst $(comma), ,$(SANITIZE)))
sanitize:
	@tools/setup.sh build test
	cmake -B $(folder) -G Ninja -DSENONE_CUDA=OFF -DSENONE_SANITIZE=$(SANITIZE) $(CMAKE_FLAGS)
	cmake --build $(folder) -j $(JOBS) --target senone-tests programs
	TSAN_OPTIONS="suppressions='$(CURDIR)/tests/thread_sanitizer.supp'" ctest --test-dir $(folder) -j $(JOBS) --output-on-failure --no-tests=error

fuzz:
	@tools/setup.sh build fuzz
	cmake -B build/fuzz -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DSENONE_CUDA=OFF -DSENONE_FUZZ=ON \
	  -DSENONE_SANITIZE=address,undefined $(CMAKE_FLAGS)
	cmake --build build/fuzz -j $(JOBS)
	tests/fuzz/run.sh build/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint:
	@tools/setup.sh build test lint python
	JOBS=$(JOBS) tools/lint.sh

format:
	@tools/setup.sh lint
	tools/lint.sh --format

clean:
	rm -rf build
