#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77 };

static portable_test *tests;

void portable_register(portable_test *test) {
    test->next = tests;
    tests = test;
}

void portable_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    exit(1);
}

void portable_skip(void) {
    exit(SKIPPED);
}

static void run_with_fixtures(const portable_test *test) {
    portable_test suite = {0};
    for (const portable_test *entry = tests; entry; entry = entry->next) {
        if (!entry->name && strcmp(entry->suite, test->suite) == 0) {
            suite = *entry;
        }
    }
    void (*const steps[])(void) = {suite.init, test->init, test->run, test->fini, suite.fini};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (steps[i]) {
            steps[i]();
        }
    }
}

/* An argument keeps to the tests whose names hold it. */
int main(int argc, char **argv) {
    const char *wanted = argc > 1 ? argv[1] : NULL;
    int passed = 0, skipped = 0, failed = 0;
    for (const portable_test *test = tests; test; test = test->next) {
        if (!test->name || (wanted && !strstr(test->name, wanted))) {
            continue;
        }
        pid_t child = fork();
        if (child == 0) {
            run_with_fixtures(test);
            return 0;
        }
        int status = -1;
        waitpid(child, &status, 0);
        if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED) {
            skipped++;
        } else if (test->signal ? WIFSIGNALED(status) && WTERMSIG(status) == test->signal
                                : status == 0) {
            passed++;
        } else {
            fprintf(stderr, "FAILED: %s::%s\n", test->suite, test->name);
            failed++;
        }
    }
    printf("%d passed, %d skipped, %d failed\n", passed, skipped, failed);
    return failed > 0 || passed == 0;
}
