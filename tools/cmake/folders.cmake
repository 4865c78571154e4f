# The targets of src's folders, which enforce the layering of docs/architecture.md.

# Most of the compiler's time goes to the headers' templates, so each folder of a target's sources is one translation
# unit. File-private names must therefore differ within a folder.
function(join_each_folder target)
  if(NOT SENONE_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER "in_${folder}" name)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${name})
  endforeach()
endfunction()

# Returns a directory that holds nothing but a link to src/<folder>. With src itself on the include path, any folder
# could include any other.
function(include_root_of folder result)
  set(root ${CMAKE_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${root}/${folder} SYMBOLIC)
  set(${result} ${root} PARENT_SCOPE)
endfunction()

# The static library senone::<folder>. It can include the folders that it USES, and those that they use. LIBRARIES are
# for its sources alone. Subfolders that are built as MODULES are left out.
function(add_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES;MODULES")
  include_root_of(${folder} root)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cc)
  file(GLOB_RECURSE headers RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/${folder}/*.h)
  foreach(module IN LISTS arg_MODULES)
    list(FILTER sources EXCLUDE REGEX "/${folder}/${module}/[^.]*\\.cc$")
    list(FILTER headers EXCLUDE REGEX "^${folder}/${module}/")
  endforeach()
  list(TRANSFORM headers PREPEND ${root}/)
  list(TRANSFORM arg_USES PREPEND senone::)

  set(target senone_${folder})
  add_library(${target} STATIC ${sources})
  add_library(senone::${folder} ALIAS ${target})
  target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS ${root} FILES ${headers})
  target_link_libraries(${target} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
  # Selections vectorise only if floating-point operations cannot trap. -ffast-math would break Exp and NaN checks.
  target_compile_options(${target} PRIVATE -fno-trapping-math -fno-math-errno)
  join_each_folder(${target})
  set_property(GLOBAL APPEND PROPERTY SENONE_FOLDERS senone::${folder})
endfunction()

# The imported target `name`, for a library that has no package file to speak of. Without a LIBRARY it is header-only.
function(import_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;LIBRARY" "")
  string(TOUPPER ${name} variable)
  add_library(${name} INTERFACE IMPORTED GLOBAL)
  find_path(${variable}_INCLUDE_DIR ${arg_HEADER} REQUIRED)
  target_include_directories(${name} INTERFACE ${${variable}_INCLUDE_DIR})
  if(arg_LIBRARY)
    find_library(${variable}_LIBRARY ${arg_LIBRARY} REQUIRED)
    target_link_libraries(${name} INTERFACE ${${variable}_LIBRARY})
  endif()
endfunction()
