# Defines scopepack::llvm if the headers and the shared library of LLVM 19 are found. It asks
# llvm-config, since find_package(LLVM) would change the variables of a project that has its own.
function(scopepack_find_llvm)
  find_program(SCOPEPACK_LLVM_CONFIG NAMES llvm-config-19 llvm-config NAMES_PER_DIR
               HINTS ${LLVM_TOOLS_BINARY_DIR} /usr/lib/llvm-19/bin DOC "The llvm-config of LLVM 19")
  if(TARGET scopepack::llvm OR NOT SCOPEPACK_LLVM_CONFIG)
    return()
  endif()
  execute_process(COMMAND ${SCOPEPACK_LLVM_CONFIG} --version --includedir --link-shared --libfiles
                  OUTPUT_VARIABLE answers ERROR_QUIET)
  if(answers MATCHES "^19\\.[^\n]*\n([^\n]+)\n([^\n]+)\n")
    if(EXISTS "${CMAKE_MATCH_1}/llvm/ExecutionEngine/Orc/Core.h")
      add_library(scopepack::llvm UNKNOWN IMPORTED)
      set_target_properties(scopepack::llvm PROPERTIES IMPORTED_LOCATION "${CMAKE_MATCH_2}"
                            INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_MATCH_1}")
    endif()
  endif()
endfunction()
scopepack_find_llvm()
