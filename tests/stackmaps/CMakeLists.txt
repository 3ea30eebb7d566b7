spk_add_criterion_test(stackmaps)
if(NOT with_tools)
  return()
endif()

add_executable(run-safepoint run_safepoint.c)
target_link_libraries(run-safepoint PRIVATE scopepack ${CMAKE_DL_LIBS})
spk_add_warnings(run-safepoint)

foreach(version 14 19)
  spk_add_script_test(stackmaps-agree-with-llvm-${version} agrees_with_readobj.sh ${version})
  spk_add_script_test(stackmaps-run-llvm-${version} runs.sh ${version})
endforeach()
spk_add_script_test(stackmaps-linked linked.sh 14)
