# Coverage of every folder guides the fuzzer, apart from cumatrix. No parser computes, so that is only linked.
get_property(folders GLOBAL PROPERTY SENONE_FOLDERS)
foreach(folder IN LISTS folders)
  get_target_property(target ${folder} ALIASED_TARGET)
  if(target STREQUAL senone_cumatrix)
    target_compile_options(${target} PRIVATE -O0 -fno-sanitize=all)
  else()
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endforeach()

add_executable(senone-fuzz fuzzer.cc mutator.cc sandbox.cc targets.cc)
target_link_options(senone-fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=open,--wrap=popen)
add_executable(senone-fuzz-seeds seeds.cc)

foreach(program senone-fuzz senone-fuzz-seeds)
  target_include_directories(${program} PRIVATE ..)
  target_link_libraries(${program} PRIVATE ${folders})
endforeach()
