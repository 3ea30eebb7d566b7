spk_add_criterion_test(text scopepack-tools)
