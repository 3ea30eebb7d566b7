#include "cli/child.h"

#include "base/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t child;

static bool is_program(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0;
}

bool cli_program_exists(const char *name) {
    const char *folders = getenv("PATH");
    if (strchr(name, '/')) {
        return is_program(name);
    }
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        char path[PATH_MAX];
        int size = (int)strcspn(at, ":");
        snprintf(path, sizeof path, "%.*s%s%s", size, at, size > 0 ? "/" : "", name);
        at += size;
        if (is_program(path) || *at == '\0') {
            return is_program(path);
        }
    }
}

/* The terminal sends its own signals to the child too. */
static void pass_on(int number, siginfo_t *info, void *context) {
    (void)context;
    if (child > 0 && info->si_code == SI_USER) {
        kill(child, number);
    }
}

static int start(pid_t *id, char *const *words, const char *output_path, const char *errors_path) {
    const int flags = O_WRONLY | O_CREAT | O_TRUNC;
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause != 0) {
        return cause;
    }
    if (output_path) {
        cause = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output_path, flags, 0600);
    }
    if (cause == 0 && errors_path) {
        cause = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors_path, flags, 0600);
    }
    if (cause == 0) {
        cause = posix_spawnp(id, words[0], &actions, NULL, words, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

int cli_run_program(char *const *words, const char *output_path, const char *errors_path) {
    enum { KILLED_BY = 128 };
    static const int passed_on[] = {SIGINT, SIGTERM};
    struct sigaction handler = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction before[SPKI_COUNT_OF(passed_on)];
    for (size_t i = 0; i < SPKI_COUNT_OF(passed_on); i++) {
        sigaction(passed_on[i], &handler, &before[i]);
    }
    pid_t id = 0;
    int status = 0;
    int cause = start(&id, words, output_path, errors_path);
    child = cause == 0 ? id : 0;
    if (cause == 0 && waitpid(id, &status, 0) < 0) {
        cause = errno;
    }
    child = 0;
    for (size_t i = 0; i < SPKI_COUNT_OF(passed_on); i++) {
        sigaction(passed_on[i], &before[i], NULL);
    }
    errno = cause;
    if (cause != 0) {
        return -1;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY + WTERMSIG(status);
}
