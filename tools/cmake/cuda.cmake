# Enables CUDA, with a host compiler that this nvcc takes. That is often older than the one for the rest of the code.

# Sets CMAKE_CUDA_HOST_COMPILER to the newest compiler that nvcc does not refuse, or stops.
function(choose_cuda_host_compiler nvcc)
  set(probe ${CMAKE_BINARY_DIR}/CMakeFiles/host_compiler_probe.cu)
  file(WRITE ${probe} "")
  foreach(name ${CMAKE_CXX_COMPILER} g++-15 g++-14 g++-13 g++-12 /usr/bin/g++)
    unset(compiler)
    find_program(compiler ${name} NO_CACHE)
    if(compiler)
      execute_process(COMMAND ${nvcc} -ccbin ${compiler} -std=c++20 -E ${probe}
                      RESULT_VARIABLE refused OUTPUT_QUIET ERROR_VARIABLE message)
      if(NOT refused)
        set(CMAKE_CUDA_HOST_COMPILER ${compiler} CACHE FILEPATH "The compiler that nvcc calls")
        return()
      endif()
      string(REGEX MATCH "[^\n]*(error|fatal)[^\n]*" first_error "${message}")
      string(APPEND messages " ${compiler}: ${first_error}\n")
    endif()
  endforeach()
  message(FATAL_ERROR "${nvcc} takes none of the compilers here. Install one of g++-12 to g++-15 beside the default, "
                      "or name one in CUDAHOSTCXX, or build for the CPU alone with -DSENONE_CUDA=OFF.\n${messages}")
endfunction()

set(nvcc ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} ${SENONE_NVCC})
list(POP_FRONT nvcc first_nvcc)
if(NOT first_nvcc)
  message(FATAL_ERROR "SENONE_CUDA is on, but there is no nvcc on the PATH or under CUDA_HOME")
endif()
set(CMAKE_CUDA_COMPILER ${first_nvcc} CACHE FILEPATH "NVIDIA's compiler")
if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  choose_cuda_host_compiler(${first_nvcc})
endif()

# Machine code for each, which also serves its minor versions, and the last one's PTX for later GPUs.
if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "Compute capabilities to build for")
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)
# The C++ compiler links, with its own standard library and not with the host compiler's older one.
list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/gcc/")
find_package(CUDAToolkit REQUIRED)
