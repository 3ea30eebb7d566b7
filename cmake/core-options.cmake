# Sets `core_options`, with which the core is compiled.
set(core_options)
if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  return()
endif()

# A program that links with --gc-sections then pays only for what it calls. The tables let a C++
# exception leave a callback.
set(core_options -ffunction-sections -fdata-sections -funwind-tables)

if(SCOPEPACK_SMALL)
  if(CMAKE_C_COMPILER_ID MATCHES Clang)
    list(APPEND core_options -Oz)
  elseif(CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    list(APPEND core_options -Oz -fno-move-loop-invariants -fno-expensive-optimizations)
  else()
    list(APPEND core_options -Os)
  endif()
elseif(NOT SCOPEPACK_SANITIZE)
  # -O3, vectorizing, padding, and inlining that the source does not ask for each make the core
  # larger, for little or no speed.
  set(for_speed -O2 -fno-tree-vectorize)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND for_speed -falign-functions=1 -falign-jumps=1 -falign-loops=1 -fno-inline-functions
         -fno-reorder-blocks-and-partition)
  endif()
  list(TRANSFORM for_speed REPLACE ".+" "$<$<CONFIG:Release>:\\0>")
  list(APPEND core_options ${for_speed})
endif()
