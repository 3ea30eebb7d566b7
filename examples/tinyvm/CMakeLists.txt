# The JIT emits x86-64 code for the System V calling convention.
if(NOT (UNIX AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8))
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tinyvm ${sources})
target_compile_definitions(tinyvm PRIVATE _GNU_SOURCE)
# Only coverage.c needs the tools library. The rest needs just the core, `scopepack`.
target_link_libraries(tinyvm PRIVATE scopepack-tools)
spk_add_warnings(tinyvm)
