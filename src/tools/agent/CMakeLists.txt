# The agent needs only a JDK's headers, and one build of it serves every release.
file(GLOB jdks /usr/lib/jvm/*)
find_path(SCOPEPACK_JDK_INCLUDE jvmticmlr.h HINTS ENV JAVA_HOME PATHS ${jdks} PATH_SUFFIXES include
          DOC "A JDK's include folder, for the HotSpot agent")
if(NOT SCOPEPACK_JDK_INCLUDE OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(STATUS "No JDK for Linux was found, so the HotSpot agent is left out")
  return()
endif()
find_package(Threads REQUIRED)

# A library for `java -agentpath`. It runs inside a JVM, so it is built without the sanitizers,
# and it links nothing that could replace the JVM's malloc.
function(spk_add_jvm_agent name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${internal_headers})
  target_include_directories(${name} SYSTEM PRIVATE ${SCOPEPACK_JDK_INCLUDE}
                             ${SCOPEPACK_JDK_INCLUDE}/linux)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  spk_add_warnings(${name})
endfunction()

spk_sources(agent_sources tools/agent)
spk_add_jvm_agent(scopepack_hotspot ${agent_sources})
target_link_libraries(scopepack_hotspot PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
