spk_add_criterion_test(deopt)
target_sources(test-deopt PRIVATE fixture.c)
spk_add_script_test(embedding-guide guide_test.sh)
