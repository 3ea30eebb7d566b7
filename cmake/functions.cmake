function(spk_add_warnings target)
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion
                           $<$<BOOL:${SCOPEPACK_WERROR}>:-Werror>)
  endif()
endfunction()

# Replaces the malloc of a program, except under the sanitizers, which cannot see into mimalloc.
function(spk_use_mimalloc program)
  if(NOT SCOPEPACK_SANITIZE)
    target_link_libraries(${program} PRIVATE mimalloc)
  endif()
endfunction()

# Sets `variable` to the C files in the given folders of src/.
function(spk_sources variable)
  set(sources)
  foreach(folder ${ARGN})
    file(GLOB found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.c)
    list(APPEND sources ${found})
  endforeach()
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

# Users link the target as scopepack::NAME, whether it is installed or part of their build.
function(spk_publish target name)
  add_library(scopepack::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${target} PUBLIC c_std_11)
endfunction()

# Compiles the sources once, as TARGET-objects, for the static TARGET and for TARGET-shared.
function(spk_add_library target name)
  add_library(${target}-objects OBJECT ${ARGN})
  target_include_directories(${target}-objects PRIVATE include src/core)
  spk_add_warnings(${target}-objects)
  add_library(${target} STATIC $<TARGET_OBJECTS:${target}-objects>)
  spk_publish(${target} ${name})
  if(SCOPEPACK_SHARED)
    add_library(${target}-shared SHARED $<TARGET_OBJECTS:${target}-objects>)
    spk_publish(${target}-shared ${name}_shared)
    set_target_properties(${target}-shared PROPERTIES OUTPUT_NAME ${target}
                          VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
endfunction()
