# The toolchain of the preset gcc13: GCC 13, fmt 12 and spdlog from conda-forge, as `tools/setup.sh gcc13` installs
# them. The C library and all others are the system's, in Debian's folders, which this compiler does not know.
cmake_path(SET conda NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/deps/gcc13)
cmake_host_system_information(RESULT machine QUERY OS_PLATFORM)
set(CMAKE_CXX_COMPILER ${conda}/bin/${machine}-conda-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT "--sysroot=/ -isystem /usr/include/${machine}-linux-gnu -B/usr/lib/${machine}-linux-gnu")
string(APPEND CMAKE_CXX_FLAGS_INIT " -isystem \"${conda}/include\"")  # Else the system's fmt comes first.
set(fmt_DIR ${conda}/lib/cmake/fmt)
set(spdlog_DIR ${conda}/lib/cmake/spdlog)
