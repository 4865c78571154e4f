# Makes clang use GCC's OpenMP, which is the one that Debian's oneDNN uses. Senone only calls its functions.
execute_process(COMMAND g++ -print-file-name=include OUTPUT_VARIABLE gcc_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND g++ -print-file-name=libgomp.so OUTPUT_VARIABLE OpenMP_gomp_LIBRARY
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(OpenMP_CXX_FLAGS -idirafter${gcc_headers})
set(OpenMP_CXX_LIB_NAMES gomp)
