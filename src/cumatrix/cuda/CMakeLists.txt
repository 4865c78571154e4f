# The GPU back end is a module that programs load only when they choose a GPU: cuBLAS alone would cost every
# process 200 ms and 200 MB, and would have to be installed on machines without CUDA.
find_package(CUDAToolkit REQUIRED)
find_path(CUTLASS_INCLUDE_DIR cute/tensor.hpp REQUIRED PATH_SUFFIXES include
          HINTS ENV CUTLASS_DIR ${CMAKE_BINARY_DIR}/deps/cutlass/cutlass_library/source)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc *.cu)
add_library(senone-cuda MODULE ${sources})
target_include_directories(senone-cuda SYSTEM PRIVATE ${CUTLASS_INCLUDE_DIR})
target_compile_definitions(senone-cuda PRIVATE CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED)  # For tiles of 136 columns.
target_link_libraries(senone-cuda PRIVATE senone CUDA::cudart_static CUDA::cublas)
target_link_options(senone-cuda PRIVATE LINKER:--as-needed LINKER:--no-undefined)

# CMake 3.25.1 knows neither the target sm_90a nor nvcc's flag for C++20, so both are spelled out.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set_target_properties(senone-cuda PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF CUDA_ARCHITECTURES OFF
                                             CUDA_VISIBILITY_PRESET hidden)
target_compile_options(senone-cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
if(SENONE_WERROR)
  target_compile_options(senone-cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()

# Machine code for each, which also serves its minor versions, and the last one's PTX for later GPUs.
set(SENONE_CUDA_ARCHITECTURES 75 80 90 CACHE STRING "Compute capabilities to build for")
foreach(architecture IN LISTS SENONE_CUDA_ARCHITECTURES)
  list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET SENONE_CUDA_ARCHITECTURES -1 newest)
list(APPEND targets -gencode=arch=compute_${newest},code=compute_${newest})
list(FILTER sources INCLUDE REGEX "\\.cu$")
set_property(SOURCE ${sources} PROPERTY COMPILE_OPTIONS ${targets})
set_property(SOURCE fused/product.cu resident/kernels.cu PROPERTY COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
