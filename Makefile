# Each target first installs what it lacks; see tools/setup.sh.
#   make test JOBS=8 CMAKE_FLAGS=-DSENONE_CUDA=OFF
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

.PHONY: build demo test lint format clean

# A first build leaves the tests out, so that it needs no GoogleTest.
build:
	@tools/setup.sh build
	cmake -B build -G Ninja $(if $(wildcard build/CMakeCache.txt),,-DSENONE_TESTS=OFF) $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target programs senone-streaming

demo: build
	@tools/setup.sh recipes
	@egs/demo/run.sh

test:
	@tools/setup.sh build test
	cmake -B build -G Ninja -DSENONE_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS)
	ctest --test-dir build -j $(JOBS) --output-on-failure --no-tests=error

lint:
	@tools/setup.sh build test lint python
	JOBS=$(JOBS) tools/lint.sh

format:
	@tools/setup.sh lint
	tools/lint.sh --format

clean:
	rm -rf build
