# This builds as part of scopepack, or by itself with an installed one.
cmake_minimum_required(VERSION 3.16)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(orc-example CXX)
  find_package(scopepack REQUIRED COMPONENTS orc)
elseif(NOT TARGET scopepack::orc)
  return()
endif()

add_executable(orc-example main.cpp)
target_link_libraries(orc-example PRIVATE scopepack::orc)
if(COMMAND spk_add_warnings)
  spk_add_warnings(orc-example)
  target_compile_options(orc-example PRIVATE -O0) # LLVM's headers are slow to optimize
endif()
