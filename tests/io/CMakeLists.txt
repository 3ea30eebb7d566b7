spk_add_criterion_test(io scopepack-tools)
