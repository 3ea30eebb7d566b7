spk_add_criterion_test(elf scopepack-tools)
