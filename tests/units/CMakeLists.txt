spk_add_criterion_test(units scopepack-tools)
