spk_add_criterion_test(format-with-tools test-plain-decoder scopepack-tools)
