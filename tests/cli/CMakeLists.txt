add_executable(write-mutants write_mutants.c)
target_link_libraries(write-mutants PRIVATE scopepack-tools)

foreach(name round_trip commands finding output input_guard as_saved terminal node_faults golden)
  spk_add_script_test(cli-${name} ${name}.sh)
endforeach()

# The sanitizers cannot start under a cap on memory, and are slow on large files.
if(NOT SCOPEPACK_SANITIZE)
  spk_add_script_test(cli-limits limits.sh)
  spk_add_script_test(cli-workloads workloads.sh)
  spk_add_script_test(cli-outside-workloads workloads.sh outside)
endif()
