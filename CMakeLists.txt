cmake_minimum_required(VERSION 3.16)
file(STRINGS include/scopepack/base.h version_line REGEX "define SPK_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(scopepack VERSION ${version} LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(SCOPEPACK_TOOLS "Build the tools library, programs, examples and tests" ${top_level})
option(SCOPEPACK_WERROR "Make warnings errors" OFF)
set(SCOPEPACK_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SCOPEPACK_SANITIZE)
  add_compile_options(-g -fsanitize=${SCOPEPACK_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SCOPEPACK_SANITIZE})
endif()

function(spk_add_warnings target)
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion
                           $<$<BOOL:${SCOPEPACK_WERROR}>:-Werror>)
  endif()
endfunction()

# Sets `variable` to the C files in the given folders of src/.
function(spk_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Adds each folder that matches a pattern and has a CMakeLists.txt.
function(spk_add_subdirectories)
  foreach(pattern ${ARGN})
    file(GLOB lists CONFIGURE_DEPENDS ${pattern}/CMakeLists.txt)
    foreach(list ${lists})
      get_filename_component(folder ${list} DIRECTORY)
      add_subdirectory(${folder})
    endforeach()
  endforeach()
endfunction()

spk_sources(core_sources base stream format record read deopt stackmaps)
add_library(scopepack STATIC ${core_sources})
target_include_directories(scopepack PUBLIC include PRIVATE src)
spk_add_warnings(scopepack)

if(NOT SCOPEPACK_TOOLS)
  return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOLS_DEPS REQUIRED IMPORTED_TARGET jansson zlib libmd libelf)
find_package(mimalloc 2.0 CONFIG REQUIRED)

add_library(scopepack-mimalloc STATIC src/mimalloc/allocator.c)
target_link_libraries(scopepack-mimalloc PUBLIC scopepack mimalloc)
spk_add_warnings(scopepack-mimalloc)

spk_sources(tools_sources io archive text hotspot elf profile coverage)
if(tools_sources)
  add_library(scopepack-tools STATIC ${tools_sources})
  target_include_directories(scopepack-tools PRIVATE src)
  target_compile_definitions(scopepack-tools PRIVATE _GNU_SOURCE)
  target_link_libraries(scopepack-tools PUBLIC scopepack PkgConfig::TOOLS_DEPS)
  spk_add_warnings(scopepack-tools)
endif()

enable_testing()
spk_add_subdirectories(src/* bench examples/* tests)
