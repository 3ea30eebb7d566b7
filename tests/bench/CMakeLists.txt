spk_add_script_test(bench checks.sh)
