spk_add_criterion_test(archive scopepack-tools)
