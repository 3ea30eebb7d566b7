# Defines scopepack::llvm if the headers and the shared library of LLVM 19 are found. It asks
# llvm-config, since find_package(LLVM) would change the variables of a project that has its own.
function(scopepack_find_llvm)
  find_program(SCOPEPACK_LLVM_CONFIG NAMES llvm-config-19 llvm-config NAMES_PER_DIR
               HINTS ${LLVM_TOOLS_BINARY_DIR} /usr/lib/llvm-19/bin DOC "The llvm-config of LLVM 19")
  if(TARGET scopepack::llvm OR NOT SCOPEPACK_LLVM_CONFIG)
    return()
  endif()
  execute_process(COMMAND ${SCOPEPACK_LLVM_CONFIG} --version --includedir --has-rtti --link-shared
                          --libfiles OUTPUT_VARIABLE answers ERROR_QUIET)
  if(answers MATCHES "^19\\.[^\n]*\n([^\n]+)\n(YES|NO)\n([^\n]+)\n")
    if(EXISTS "${CMAKE_MATCH_1}/llvm/ExecutionEngine/Orc/Core.h")
      add_library(scopepack::llvm UNKNOWN IMPORTED)
      set_target_properties(scopepack::llvm PROPERTIES IMPORTED_LOCATION "${CMAKE_MATCH_3}"
                            INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_MATCH_1}")
      if(NOT CMAKE_MATCH_2) # then a class that extends one of LLVM's can have no type information
        set_property(TARGET scopepack::llvm PROPERTY INTERFACE_COMPILE_OPTIONS
                     $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
      endif()
    endif()
  endif()
endfunction()
scopepack_find_llvm()
