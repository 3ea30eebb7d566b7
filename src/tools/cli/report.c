#include "cli/report.h"

#include "cli/command.h"
#include "io/printer.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

enum { PROGRESS_DELAY_MS = 250, PROGRESS_INTERVAL_MS = 100, PROGRESS_CELLS = 24, LABEL_BYTES = 40 };

static bool progress_shown;

void cli_print_name(FILE *file, spk_bytes name) {
    spk_writer writer = spk_file_writer(file);
    spki_printer printer;
    spki_printer_start(&printer, &writer);
    spki_print_escaped(&printer, name);
    spki_printer_flush(&printer, NULL);
}

static void print_escaped(const char *text) {
    cli_print_name(stderr, (spk_bytes){text, strlen(text)});
}

static const char *shown_path(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

void cli_vreport(const char *path, uint64_t line, const char *prefix, const char *format,
                 va_list arguments) {
    char message[4096];
    vsnprintf(message, sizeof message, format, arguments);
    fflush(stdout);
    cli_progress_clear();
    fputs("scopepack: ", stderr);
    if (path) {
        print_escaped(shown_path(path));
        fputs(": ", stderr);
    }
    if (line > 0) {
        fprintf(stderr, "line %" PRIu64 ": ", line);
    }
    fputs(prefix, stderr);
    print_escaped(message);
    fputc('\n', stderr);
}

static SPKI_PRINTF(3, 4) void report_at(const char *path, uint64_t line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cli_vreport(path, line, "", format, arguments);
    va_end(arguments);
}

int cli_report(const char *path, const spk_error *error) {
    report_at(path, error->line, "%s", error->message);
    return CLI_FAILED;
}

int cli_fail(const char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cli_vreport(path, 0, "", format, arguments);
    va_end(arguments);
    return CLI_FAILED;
}

void cli_warn(const char *path, uint64_t line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cli_vreport(path, line, "warning: ", format, arguments);
    va_end(arguments);
}

static bool progress_is_due(void) {
    static int64_t due_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (due_ms == 0) {
        due_ms = isatty(STDERR_FILENO) ? now_ms + PROGRESS_DELAY_MS : INT64_MAX;
    }
    if (now_ms < due_ms) {
        return false;
    }
    due_ms = now_ms + PROGRESS_INTERVAL_MS;
    return true;
}

void cli_progress(const char *label, uint64_t done, uint64_t total) {
    static unsigned turns;
    if (!progress_is_due()) {
        return;
    }
    /* A line that wraps cannot be redrawn, so a long label shows its end. */
    label = shown_path(label);
    size_t size = strlen(label);
    fputc('\r', stderr);
    print_escaped(size > LABEL_BYTES ? label + size - LABEL_BYTES : label);
    if (total > 0) {
        double share = done < total ? (double)done / (double)total : 1;
        fprintf(stderr, " [%-*.*s] %3.0f%%", PROGRESS_CELLS, (int)(share * PROGRESS_CELLS),
                "########################", share * 100);
    } else {
        fprintf(stderr, " %c", "|/-\\"[turns++ % 4]);
    }
    fputs("\033[K", stderr);
    progress_shown = true;
}

void cli_progress_clear(void) {
    if (progress_shown) {
        fputs("\r\033[K", stderr);
        progress_shown = false;
    }
}
