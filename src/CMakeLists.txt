find_package(Boost REQUIRED COMPONENTS program_options)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's package file for oneDNN demands OpenCL, which Senone does not use.
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(SNDFILE_LIBRARY sndfile REQUIRED)
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh REQUIRED)
# Of ONNX, only the file format's classes: the rest registers every operator whenever a program starts.
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS base/*.cc cumatrix/*.cc io/*.cc model/*.cc nnet/*.cc score/*.cc
                                            data/*.cc train/*.cc speech/*.cc ranks/*.cc cli/*.cc)
list(FILTER sources EXCLUDE REGEX "/cumatrix/cuda/|/ranks/mpi/|/ranks/nccl/")
add_library(senone STATIC ${sources})
join_each_folder(senone)
target_include_directories(senone PUBLIC . PRIVATE ${DNNL_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(senone PUBLIC spdlog::spdlog Threads::Threads
                             PRIVATE Boost::program_options nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
                                     ZLIB::ZLIB ${DNNL_LIBRARY} ${CMAKE_DL_LIBS})
# Programs are linked --as-needed, so only senone-fbank loads libsndfile, and only nnet-copy ONNX.
target_include_directories(senone PRIVATE ${SNDFILE_INCLUDE_DIR} ${KISSFFT_INCLUDE_DIR} ${ONNX_INCLUDE_DIR})
target_link_libraries(senone PRIVATE ${SNDFILE_LIBRARY} ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
set_property(SOURCE model/onnx/graph.cc PROPERTY COMPILE_DEFINITIONS ONNX_ML=1 ONNX_NAMESPACE=onnx)
set_property(SOURCE base/log.cc PROPERTY COMPILE_DEFINITIONS SENONE_VERSION="${PROJECT_VERSION}")
set_property(SOURCE cumatrix/open_gpu.cc PROPERTY COMPILE_DEFINITIONS SENONE_WITH_CUDA=$<BOOL:${SENONE_CUDA}>)

# Selections vectorise only if floating-point operations cannot trap. -ffast-math would break Exp and NaN checks.
target_compile_options(senone PRIVATE -fno-trapping-math -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # See loops.cc: a loop for each combination of an operation's options.
  set_property(SOURCE cumatrix/cpu/loops.cc cumatrix/cpu/quantize.cc
               PROPERTY COMPILE_OPTIONS -ffp-contract=fast --param=max-unswitch-insns=1000 --param=max-unswitch-level=6)
endif()

if(SENONE_CUDA)
  add_subdirectory(cumatrix/cuda)
endif()

add_subdirectory(senone)

file(GLOB programs CONFIGURE_DEPENDS bin/*.cc)
add_custom_target(programs)
foreach(source IN LISTS programs)
  get_filename_component(program ${source} NAME_WE)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE senone)
  target_link_options(${program} PRIVATE LINKER:--as-needed)
  add_dependencies(programs ${program})
endforeach()
if(SENONE_CUDA)
  add_dependencies(programs senone-cuda)
endif()
add_subdirectory(ranks)
