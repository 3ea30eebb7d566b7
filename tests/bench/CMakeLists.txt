spk_add_script_test(bench checks.sh)
spk_add_script_test(bench-stacks stacks.sh)
