spk_add_criterion_test(common scopepack-tools)
