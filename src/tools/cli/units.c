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

static bool has_name(const spk_unit_info *info, const char *name) {
    return info->present & SPK_HAS_NAME && info->name.size == strlen(name) &&
           memcmp(info->name.data, name, info->name.size) == 0;
}

bool cli_find_unit(const cli_archive *archive, const char *wanted, cli_unit *unit) {
    size_t count = spk_archive_unit_count(archive->archive);
    uint64_t number;
    bool is_number = cli_parse_number(wanted, SIZE_MAX, &number);
    if (is_number && number < count) {
        return cli_load_unit(archive, (size_t)number, unit);
    }
    size_t first = count;
    char others[200] = "";
    spk_error error = {0};
    for (size_t i = 0; i < count; i++) {
        spk_unit_info info = {.struct_size = sizeof info};
        if (spk_archive_info(archive->archive, i, &info, &error) != SPK_OK ||
            !has_name(&info, wanted)) {
            continue;
        }
        size_t used = strlen(others);
        if (first == count) {
            first = i;
        } else if (used < sizeof others / 2) {
            snprintf(others + used, sizeof others - used, "%s%zu", used ? ", " : "", i);
        } else if (others[used - 1] != '.') {
            snprintf(others + used, sizeof others - used, ", ...");
        }
    }
    if (first < count) {
        if (*others) {
            cli_warn(archive->path, 0, "this is unit %zu; the same name is on unit %s", first,
                     others);
        }
        return cli_load_unit(archive, first, unit);
    }
    if (error.status != SPK_OK) {
        cli_report(archive->path, &error);
    } else if (is_number) {
        cli_fail(archive->path, "there is no unit %s: the archive has %zu", wanted, count);
    } else {
        cli_fail(archive->path, "no unit is named '%s'", wanted);
    }
    return false;
}

int cli_report_unit(const cli_unit *unit, const spk_error *error) {
    if (error->status == SPK_ERROR_IO) {
        return cli_fail("standard output", "cannot write: %s", strerror(errno));
    }
    return cli_fail(unit->path, "unit %zu: %s", unit->number, error->message);
}
