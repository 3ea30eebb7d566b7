spk_add_criterion_test(text scopepack-tools test-model)
spk_add_script_test(text-listing listing.sh)
