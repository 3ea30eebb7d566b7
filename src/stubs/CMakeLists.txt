if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|aarch64|arm64)$"
   OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8 OR NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  return()
endif()

# Static only: a call through the dynamic linker would lose the register that names the function.
add_library(scopepack-stubs STATIC stubs.c x86_64.c aarch64.c)
spk_publish(scopepack-stubs stubs)
target_include_directories(scopepack-stubs PRIVATE ${PROJECT_SOURCE_DIR}/src/core)
target_link_libraries(scopepack-stubs PUBLIC scopepack)
spk_add_warnings(scopepack-stubs)

# Resuming leaves a shadow stack behind, so these objects must not claim to support one, whatever
# the compiler's default. Link-time optimization does not see what top-level assembly defines.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
  target_compile_options(scopepack-stubs PRIVATE -fcf-protection=none -fno-lto)
else()
  target_compile_options(scopepack-stubs PRIVATE -mbranch-protection=none -fno-lto)
endif()
