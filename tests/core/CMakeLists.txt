add_library(test-model STATIC model_generate.c model_record.c model_compare.c read_everything.c)
target_link_libraries(test-model PUBLIC test-support)

find_package(Threads REQUIRED)
spk_add_criterion_test(core test-model Threads::Threads)

add_executable(same-bytes same_bytes.c)
target_link_libraries(same-bytes PRIVATE test-model)

if(with_tools AND NOT SCOPEPACK_SANITIZE)
  add_executable(corpus-bytes corpus_bytes.c)
  target_link_libraries(corpus-bytes PRIVATE scopepack-tools test-support)
  spk_add_script_test(core-pinned-bytes pinned_bytes.sh)
endif()
