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

spk_add_script_test(core-one-door one_door.sh)
if(NOT SCOPEPACK_SANITIZE)
  # Only the script links it. It is a target so that it is linted.
  add_library(pays-for-its-calls OBJECT pays_for_its_calls.c)
  target_link_libraries(pays-for-its-calls PRIVATE scopepack)
  spk_add_script_test(core-pays-for-its-calls pays_for_its_calls.sh)
endif()
