#include "cli/units.h"

#include "cli/report.h"

#include <errno.h>
#include <string.h>

int cli_with_archive(const cli_arguments *arguments,
                     int (*work)(const cli_arguments *arguments, const cli_archive *archive)) {
    cli_archive archive;
    if (!cli_open_archive(&archive, arguments->operands[0])) {
        return CLI_FAILED;
    }
    int status = work(arguments, &archive);
    cli_close_archive(&archive);
    return status;
}

bool cli_load_unit(const cli_archive *archive, size_t number, cli_unit *unit) {
    *unit = (cli_unit){archive->path, number, .info.struct_size = sizeof unit->info};
    spk_error error;
    if (spk_archive_info(archive->archive, number, &unit->info, &error) != SPK_OK ||
        spk_archive_blob(archive->archive, number, &unit->blob, &error) != SPK_OK) {
        cli_report(archive->path, &error);
        return false;
    }
    spk_open(&unit->unit, unit->blob.data, unit->blob.size);
    return true;
}

const spk_allocator *cli_heap(void) {
    static spk_allocator heap;
    if (!heap.allocate) {
        heap = spki_allocator_or_libc(NULL);
    }
    return &heap;
}

static char with_dots(char c) {
    return (char)(c == '/' ? '.' : c);
}

/* `start` counts through the name and then the signature, and leaves room for the text. */
static bool has_text_at(const spk_unit_info *info, size_t start, const char *text) {
    const char *name = info->name.data, *signature = info->signature.data;
    for (size_t at = start; *text; at++, text++) {
        const char *own = at < info->name.size ? name + at : signature + (at - info->name.size);
        if (with_dots(*own) != with_dots(*text)) {
            return false;
        }
    }
    return true;
}

bool cli_is_named(const spk_unit_info *info, const char *text) {
    size_t size = strlen(text);
    return info->present & SPK_HAS_NAME &&
           (size == info->name.size || size == info->name.size + info->signature.size) &&
           has_text_at(info, 0, text);
}

bool cli_name_contains(const spk_unit_info *info, const char *text) {
    size_t size = strlen(text);
    for (size_t start = 0; start + size <= info->name.size + info->signature.size; start++) {
        if (has_text_at(info, start, text)) {
            return true;
        }
    }
    return false;
}

bool cli_find_units(const cli_archive *archive, const char *wanted, cli_unit_numbers *found) {
    size_t count = spk_archive_unit_count(archive->archive);
    uint64_t number;
    bool is_number = cli_parse_number(wanted, SIZE_MAX, &number);
    bool by_number = is_number && number < count;
    bool has_memory = !by_number || SPKI_PUSH(cli_heap(), *found, (size_t)number);
    spk_error error = {0};
    for (size_t i = 0; !by_number && has_memory && i < count; i++) {
        spk_unit_info info = {.struct_size = sizeof info};
        if (spk_archive_info(archive->archive, i, &info, &error) == SPK_OK &&
            cli_is_named(&info, wanted)) {
            has_memory = SPKI_PUSH(cli_heap(), *found, i);
        }
    }
    if (!has_memory) {
        cli_fail(NULL, "out of memory");
    } else if (found->count > 0) {
        return true;
    } else if (error.status != SPK_OK) {
        cli_report(archive->path, &error);
    } else if (is_number) {
        cli_fail(archive->path, "there is no unit %s: the archive has %zu", wanted, count);
    } else {
        cli_fail(archive->path, "no unit is named '%s'; 'scopepack list' finds a part of a name",
                 wanted);
    }
    return false;
}

bool cli_index_code(const cli_archive *archive, uint64_t lateness, spki_code_index *code) {
    *code = (spki_code_index){.archive = archive->archive,
                              .history = {.allocator = cli_heap(), .lateness = lateness}};
    spk_error error;
    if (spki_index_code(code, &error) != SPK_OK) {
        cli_report(archive->path, &error);
        return false;
    }
    if (code->damaged > 0) {
        cli_warn(archive->path, 0, "%s; left out %zu of %zu units", code->damage.message,
                 code->damaged, spk_archive_unit_count(archive->archive));
    }
    return true;
}

int cli_report_unit(const cli_unit *unit, const spk_error *error) {
    if (error->status == SPK_ERROR_IO) {
        return cli_fail("standard output", "cannot write: %s", strerror(errno));
    }
    return cli_fail(unit->path, "unit %zu: %s", unit->number, error->message);
}
