spk_add_criterion_test(coverage scopepack-tools)

add_executable(write-coverage-sample write_sample.c)
target_link_libraries(write-coverage-sample PRIVATE scopepack-tools)
spk_add_warnings(write-coverage-sample)

spk_add_script_test(coverage-dump dump.sh)
foreach(version 14 19)
  spk_add_script_test(coverage-llvm-${version}-reads-ours llvm_reads_ours.sh ${version})
  spk_add_script_test(coverage-reads-clang-${version} reads_clangs.sh ${version})
endforeach()
