#include "io/printer.h"

#include "base/error.h"
#include "base/sized.h"

enum { NOT_UTF8 = -1 };

void spki_printer_start(spki_printer *printer, const spk_writer *writer) {
    printer->refusal.status = SPK_OK;
    printer->status = spki_take_writer(&printer->writer, writer, &printer->refusal);
    printer->used = 0;
}

static void write_out(spki_printer *printer, const void *data, size_t size) {
    if (printer->status == SPK_OK && size > 0) {
        spk_bytes part = {data, size};
        printer->status = printer->writer.write(printer->writer.context, &part, 1);
    }
}

spk_status spki_printer_flush(spki_printer *printer, spk_error *error) {
    write_out(printer, printer->buffer, printer->used);
    printer->used = 0;
    if (printer->refusal.status != SPK_OK) {
        return spki_fail(error, printer->status, "%s", printer->refusal.message);
    }
    if (printer->status != SPK_OK) {
        return spki_fail(error, printer->status, "cannot write the output");
    }
    return SPK_OK;
}

void spki_print_bytes(spki_printer *printer, const void *data, size_t size) {
    if (size > sizeof printer->buffer - printer->used) {
        spki_printer_flush(printer, NULL);
    }
    if (size > sizeof printer->buffer) {
        write_out(printer, data, size);
    } else if (size > 0) {
        memcpy(printer->buffer + printer->used, data, size);
        printer->used += size;
    }
}

/* Not snprintf, which would take most of the time of a dump. */
void spki_print_unsigned(spki_printer *printer, uint64_t number) {
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    spki_print_bytes(printer, digits + first, sizeof digits - first);
}

void spki_print_signed(spki_printer *printer, int64_t number) {
    spki_print_bytes(printer, "-", number < 0);
    spki_print_unsigned(printer, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

/* Steps over one character, or over one byte if it returns NOT_UTF8. mbrtowc would depend on the
 * host's locale. */
static int32_t next_character(const uint8_t **cursor, const uint8_t *end) {
    static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
    int32_t lead = *(*cursor)++;
    if (lead < 0x80) {
        return lead;
    }
    int following = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    if (following == 0 || lead >= 0xF8 || end - *cursor < following) {
        return NOT_UTF8;
    }
    int32_t code = lead & 0x3F >> following;
    for (int i = 0; i < following; i++) {
        if (((*cursor)[i] & 0xC0) != 0x80) {
            return NOT_UTF8;
        }
        code = code << 6 | ((*cursor)[i] & 0x3F);
    }
    if (code < least[following] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
        return NOT_UTF8;
    }
    *cursor += following;
    return code;
}

/* Controls, line separators, and all of Unicode's marks that reorder or mirror the text around
 * them. */
static bool drives_a_terminal(int32_t code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x061C || code == 0x200E ||
           code == 0x200F || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x206F);
}

static void print_text(spki_printer *printer, spk_bytes text, bool json) {
    if (text.size == 0) {
        return;
    }
    const uint8_t *plain = text.data, *end = plain + text.size;
    for (const uint8_t *cursor = plain; cursor < end;) {
        const uint8_t *start = cursor;
        int32_t code = next_character(&cursor, end);
        char escape[16];
        if (json && (code == '"' || code == '\\')) {
            snprintf(escape, sizeof escape, "\\%c", (char)code);
        } else if (code != NOT_UTF8 && !drives_a_terminal(code)) {
            continue;
        } else if (!json && code < 0x80) {
            snprintf(escape, sizeof escape, "\\x%02x", *start);
        } else {
            snprintf(escape, sizeof escape, "\\u%04x", code == NOT_UTF8 ? 0xFFFDU : (unsigned)code);
        }
        spki_print_bytes(printer, plain, (size_t)(start - plain));
        spki_print(printer, escape);
        plain = cursor;
    }
    spki_print_bytes(printer, plain, (size_t)(end - plain));
}

void spki_print_json_string(spki_printer *printer, spk_bytes text) {
    spki_print(printer, "\"");
    print_text(printer, text, true);
    spki_print(printer, "\"");
}

void spki_print_escaped(spki_printer *printer, spk_bytes text) {
    print_text(printer, text, false);
}

static spk_status forward(void *context, const spk_bytes *parts, size_t count) {
    const spk_writer *writer = context;
    return writer->write(writer->context, parts, count);
}

spk_writer spki_returning_writer(spk_writer *writer) {
    return (spk_writer){sizeof(spk_writer), writer, forward};
}

bool spki_always_returns(const spk_writer *writer) {
    return writer->write == forward || writer->write == spk_write_to_file ||
           writer->write == spk_write_to_buffer;
}
