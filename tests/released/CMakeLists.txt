if(TARGET scopepack-tools-shared)
  spk_add_script_test(released-programs programs.sh)
endif()
