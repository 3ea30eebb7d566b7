file(GLOB plain_sources CONFIGURE_DEPENDS plain_*.c)
add_library(test-plain-decoder STATIC ${plain_sources})
target_link_libraries(test-plain-decoder PUBLIC test-model)
target_compile_definitions(test-plain-decoder INTERFACE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# These need libc alone, so they run on every target.
spk_add_criterion_test(format test-plain-decoder)
target_sources(test-format PRIVATE sketch.c)

if(with_tools)
  add_subdirectory(with_tools)
endif()
