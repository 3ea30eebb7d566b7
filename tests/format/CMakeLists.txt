add_library(test-plain-decoder STATIC plain_bits.c plain_decoder.c plain_dictionary.c plain_forms.c
            plain_groups.c plain_header.c plain_maps.c)
target_link_libraries(test-plain-decoder PUBLIC test-model)

spk_add_criterion_test(format test-plain-decoder scopepack-tools)
target_compile_definitions(test-format PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
