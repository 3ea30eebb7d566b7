/* Runs a JVM under perf and the agent, and then does what `import hotspot` and `profile stacks` do.
 * The files between those steps lie in a temporary folder. */
#include "cli/child.h"
#include "cli/import_hotspot.h"
#include "cli/input_guard.h"
#include "cli/profile_stacks.h"
#include "cli/report.h"
#include "cli/units.h"
#include "common/numbers.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define AGENT_NAME "libscopepack_hotspot.so"
#define CAPTURE_PREFIX "capture-"

enum { RECORD_WORDS = 17, INTERRUPTED = 128 + SIGINT, TERMINATED = 128 + SIGTERM };

typedef struct path_name {
    char text[PATH_MAX + NAME_MAX + 2];
} path_name;

typedef struct session {
    const cli_arguments *arguments;
    char folder[PATH_MAX];
    SPKI_ARRAY(cli_archive) archives; /* one for each JVM */
    SPKI_ARRAY(spki_process_code) processes;
    path_name archive_path;
    bool is_kernel_hidden;
} session;

static path_name file_in(const char *folder, const char *name) {
    path_name path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

/* ---- What it needs ---- */

/* Beside the program, as in a build folder, or where it is installed. */
static bool find_agent(const cli_arguments *arguments, char agent[PATH_MAX]) {
    const char *given = cli_value(arguments, "agent");
    char program[PATH_MAX];
    if (given) {
        return realpath(given, agent) || !cli_fail(given, "%s", strerror(errno));
    }
    const char *folder = realpath("/proc/self/exe", program) ? dirname(program) : ".";
    return realpath(file_in(folder, AGENT_NAME).text, agent) ||
           realpath(file_in(folder, CLI_LIBRARY_FOLDER "/" AGENT_NAME).text, agent) ||
           !cli_fail(NULL,
                     "the agent " AGENT_NAME " is not in %s or its " CLI_LIBRARY_FOLDER
                     "; build with a JDK installed, or give --agent FILE",
                     folder);
}

/* The output is written last, and a long run must not be lost to a mistyped folder. */
static bool can_write(const char *output) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", output);
    return strcmp(output, "-") == 0 || access(output, W_OK) == 0 ||
           (errno == ENOENT && access(dirname(folder), W_OK) == 0) ||
           !cli_fail(output, "cannot write: %s", strerror(errno));
}

/* What the command reads cannot be known, but the files that it names are likely among that. */
static bool spares_inputs(const cli_arguments *arguments, const char *agent) {
    const char *output = cli_value(arguments, "output");
    struct stat replaced, named;
    if (strcmp(output, "-") == 0 || stat(output, &replaced) != 0 || !S_ISREG(replaced.st_mode)) {
        return true;
    }
    for (int i = 0; i <= arguments->operand_count; i++) {
        const char *path = i < arguments->operand_count ? arguments->operands[i] : agent;
        path += *path == '@'; /* a JVM's file of arguments */
        if (stat(path, &named) == 0 && cli_is_same_file(&named, &replaced)) {
            return !cli_fail(output, "the output would replace the input");
        }
    }
    return true;
}

static bool has_programs(const char *command) {
    if (!cli_program_exists("perf")) {
        return !cli_fail(NULL, "perf is not on the path; Debian has it in the package linux-perf");
    }
    return cli_program_exists(command) || !cli_fail(command, "there is no such program");
}

/* Through the environment, the options also reach a JVM that a script or a build tool starts. The
 * user's own come later, and so win. */
static bool set_jvm_options(const session *work, const char *agent) {
    if (strpbrk(agent, "=\"") || strpbrk(work->folder, "%\"")) {
        return !cli_fail(NULL, "a JVM's options cannot name the agent %s with the folder %s", agent,
                         work->folder);
    }
    const char *own = getenv("JAVA_TOOL_OPTIONS");
    char *options;
    if (asprintf(&options,
                 "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints "
                 "\"-agentpath:%s=%s/" CAPTURE_PREFIX "%%p\"%s%s",
                 agent, work->folder, own ? " " : "", own ? own : "") < 0) {
        return !cli_fail(NULL, "out of memory");
    }
    bool is_set = setenv("JAVA_TOOL_OPTIONS", options, true) == 0;
    free(options);
    return is_set || !cli_fail(NULL, "out of memory");
}

/* ---- perf ---- */

static int fail_as_perf_did(const session *work, int status, const char *what) {
    if (status < 0) {
        return cli_fail("perf", "%s", strerror(errno));
    }
    cli_fail(NULL, "%s. perf says:", what);
    FILE *said = fopen(file_in(work->folder, "errors").text, "r");
    for (char line[256]; said && fgets(line, sizeof line, said);) {
        cli_print_name(stderr, (spk_bytes){line, strcspn(line, "\n")});
        fputc('\n', stderr);
    }
    if (said) {
        fclose(said);
    }
    return CLI_FAILED;
}

static int record(const session *work, char *const *command, size_t count, const char *errors) {
    const char *event = cli_value(work->arguments, "event");
    const char *frequency = cli_value(work->arguments, "frequency");
    path_name data = file_in(work->folder, "perf.data");
    /* clang-format off */
    const char *first[RECORD_WORDS] = {
        "perf", "record", "--no-buildid", "--no-buildid-cache", "--no-bpf-event",
        "-g", work->is_kernel_hidden ? "--user-callchains" : "--no-user-callchains",
        "-k", "mono",
        "-e", event ? event : "cpu-clock",
        "-F", frequency ? frequency : "999",
        "-o", data.text,
        errors ? "--no-quiet" : "--quiet",
        "--"};
    /* clang-format on */
    char **words = calloc(RECORD_WORDS + count + 1, sizeof *words);
    if (!words) {
        return -1;
    }
    memcpy(words, first, sizeof first);
    memcpy(words + RECORD_WORDS, command, count * sizeof *words);
    /* With -o -, standard output is for the stacks alone. */
    bool is_shared = strcmp(cli_value(work->arguments, "output"), "-") == 0;
    int saved_output = is_shared ? dup(STDOUT_FILENO) : -1;
    if (saved_output >= 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    int status = cli_run_program(words, NULL, errors);
    if (saved_output >= 0) {
        dup2(saved_output, STDOUT_FILENO);
        close(saved_output);
    }
    free(words);
    return status;
}

/* A trial on a program that does nothing tells perf's failures from those of the command. */
static bool can_sample(session *work) {
    char *nothing[] = {(char *)"true"};
    path_name errors = file_in(work->folder, "errors");
    int status = record(work, nothing, 1, errors.text);
    if (status > 0) { /* some kernels refuse an ordinary user who asks for their frames too */
        work->is_kernel_hidden = true;
        status = record(work, nothing, 1, errors.text);
    }
    return status == 0 ||
           !fail_as_perf_did(work, status,
                             "perf cannot sample here; it needs the event to exist, and "
                             "kernel.perf_event_paranoid to be 2 or less");
}

static bool print_samples(const session *work, const char *samples) {
    path_name data = file_in(work->folder, "perf.data");
    const char *words[] = {"perf", "script",      "-i", data.text,
                           "--ns", "--no-inline", "-F", "comm,pid,tid,time,period,event,ip,sym,dso",
                           NULL};
    int status = cli_run_program((char **)words, samples, file_in(work->folder, "errors").text);
    return status == 0 || !fail_as_perf_did(work, status, "perf cannot print its samples");
}

/* ---- The captures ---- */

static bool add_jvm(session *work, const char *name, uint64_t process) {
    path_name capture = file_in(work->folder, name), path;
    snprintf(path.text, sizeof path.text, "%s/%s.spk", work->folder, name + strlen(CAPTURE_PREFIX));
    if (!SPKI_RESERVE(cli_heap(), work->archives, work->archives.count + 1) ||
        !SPKI_RESERVE(cli_heap(), work->processes, work->processes.count + 1)) {
        return !cli_fail(NULL, "out of memory");
    }
    cli_archive *archive = &work->archives.items[work->archives.count];
    work->archive_path = path;
    if (cli_import_capture(capture.text, path.text) != CLI_DONE ||
        !cli_open_archive(archive, work->archive_path.text)) {
        return false;
    }
    work->archives.count++;
    if (spk_archive_unit_count(archive->archive) == 0) {
        return true;
    }
    spki_process_code *jvm = &work->processes.items[work->processes.count++];
    jvm->process = process;
    return cli_index_code(archive, SPKI_LOAD_LATENESS, &jvm->code);
}

static bool add_jvms(session *work) {
    DIR *folder = opendir(work->folder);
    bool is_fine = folder || !cli_fail(work->folder, "%s", strerror(errno));
    for (const struct dirent *entry; folder && is_fine && (entry = readdir(folder));) {
        const char *digits = entry->d_name + strlen(CAPTURE_PREFIX);
        uint64_t process;
        if (strncmp(entry->d_name, CAPTURE_PREFIX, strlen(CAPTURE_PREFIX)) == 0 &&
            spki_scan_decimal(&digits, UINT64_MAX, &process)) {
            is_fine = add_jvm(work, entry->d_name, process);
        }
    }
    if (folder) {
        closedir(folder);
    }
    return is_fine && (work->processes.count > 0 ||
                       !cli_fail(work->arguments->operands[0],
                                 "it started no JVM that the agent could capture, which needs "
                                 "HotSpot 17, 21 or 25"));
}

/* ---- The command ---- */

static int profile(session *work, const char *agent) {
    const cli_arguments *arguments = work->arguments;
    if (!can_sample(work) || !set_jvm_options(work, agent)) {
        return CLI_FAILED;
    }
    int ending = record(work, arguments->operands, (size_t)arguments->operand_count, NULL);
    if (ending < 0) {
        return cli_fail("perf", "%s", strerror(errno));
    }
    path_name samples = file_in(work->folder, "samples");
    int status = add_jvms(work) && print_samples(work, samples.text)
                     ? cli_write_stacks(arguments, work->archive_path.text, work->processes.items,
                                        work->processes.count, samples.text)
                     : CLI_FAILED;
    return ending == 0 || ending == INTERRUPTED || ending == TERMINATED
               ? status
               : cli_fail(arguments->operands[0], "it ended with status %d", ending);
}

static void end_session(session *work) {
    for (size_t i = 0; i < work->processes.count; i++) {
        spki_release_code_history(&work->processes.items[i].code.history);
    }
    for (size_t i = 0; i < work->archives.count; i++) {
        cli_close_archive(&work->archives.items[i]);
    }
    SPKI_RELEASE_ARRAY(cli_heap(), work->processes);
    SPKI_RELEASE_ARRAY(cli_heap(), work->archives);
    DIR *folder = opendir(work->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder) {
        closedir(folder);
    }
    rmdir(work->folder);
}

static int run(const cli_arguments *arguments) {
    char agent[PATH_MAX], parent[PATH_MAX];
    if (!cli_check_stack_options(arguments)) {
        return CLI_USAGE;
    }
    if (!has_programs(arguments->operands[0]) || !find_agent(arguments, agent) ||
        !spares_inputs(arguments, agent) || !can_write(cli_value(arguments, "output"))) {
        return CLI_FAILED;
    }
    const char *temporary = getenv("TMPDIR");
    temporary = temporary && *temporary ? temporary : "/tmp";
    session work = {.arguments = arguments};
    if (!realpath(temporary, parent) ||
        snprintf(work.folder, sizeof work.folder, "%s/scopepack-XXXXXX", parent) < 0 ||
        !mkdtemp(work.folder)) {
        return cli_fail(temporary, "cannot make a temporary folder: %s", strerror(errno));
    }
    int status = profile(&work, agent);
    end_session(&work);
    return status;
}

const cli_command cli_profile_run = {
    .name = "profile run",
    .usage = "-o OUT.svg -- java ...",
    .summary = "Run a JVM under perf, and draw its flame graph",
    .details =
        "The command may be any that starts JVMs, such as javac or a script: they get their\n"
        "options through JAVA_TOOL_OPTIONS. Ctrl-C ends it, and the graph is still drawn.\n",
    .min_operands = 1,
    .max_operands = CLI_ANY_NUMBER,
    .options = {CLI_STACK_OPTIONS,
                {"event", "NAME", "perf's event to sample; cpu-clock by default", 0, false},
                {"frequency", "N", "samples a second; 999 by default", 0, false},
                {"agent", "FILE", "where " AGENT_NAME " is", 0, false}},
    .run = run,
};
