add_library(test-model STATIC model_generate.c model_record.c model_compare.c)
target_link_libraries(test-model PUBLIC test-support)

add_executable(same-bytes same_bytes.c)
target_link_libraries(same-bytes PRIVATE test-model)
