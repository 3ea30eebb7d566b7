add_executable(write-coverage-sample write_sample.c)
target_link_libraries(write-coverage-sample PRIVATE scopepack-tools)
spk_add_warnings(write-coverage-sample)

foreach(version 14 19)
  spk_add_script_test(coverage-llvm-${version}-reads-ours llvm_reads_ours.sh ${version})
endforeach()
