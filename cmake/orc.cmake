# Adds the ORC plugin, if it is wanted and can be built. A sanitized build has it only with
# SCOPEPACK_ORC=ON, since LLVM's headers take long to compile.
if(NOT SCOPEPACK_ORC OR (SCOPEPACK_ORC STREQUAL "AUTO" AND (SCOPEPACK_SANITIZE OR NOT with_tools)))
  return()
endif()

if(TARGET scopepack-stubs AND CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  include(CheckLanguage)
  include(cmake/scopepack-llvm.cmake)
  check_language(CXX)
endif()
if(TARGET scopepack::llvm AND CMAKE_CXX_COMPILER)
  enable_language(CXX)
  add_subdirectory(src/orc)
elseif(SCOPEPACK_ORC STREQUAL "AUTO")
  message(STATUS "The ORC plugin is left out: it needs x86-64 Linux, C++ and LLVM 19")
else()
  message(FATAL_ERROR "The ORC plugin needs x86-64 Linux, a C++ compiler and LLVM 19 (llvm-19-dev). "
                      "SCOPEPACK_LLVM_CONFIG may name its llvm-config.")
endif()
