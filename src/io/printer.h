/* Buffered text through an spk_writer. The first failure latches, so check only at the flush. */
#ifndef SPK_IO_PRINTER_H
#define SPK_IO_PRINTER_H

#include <scopepack/base.h>
#include <string.h>

typedef struct spk_printer {
    spk_writer writer;
    spk_status status;
    spk_error refusal; /* of the writer itself, if it cannot be used */
    size_t used;
    char buffer[16384];
} spk_printer;

void spk_printer_start(spk_printer *printer, const spk_writer *writer);
spk_status spk_printer_flush(spk_printer *printer, spk_error *error);

void spk_print_bytes(spk_printer *printer, const void *data, size_t size);
void spk_print_unsigned(spk_printer *printer, uint64_t number);
void spk_print_signed(spk_printer *printer, int64_t number);

static inline void spk_print(spk_printer *printer, const char *text) {
    spk_print_bytes(printer, text, strlen(text));
}

/* In quotes. Bytes that are not UTF-8 become U+FFFD. */
void spk_print_json_string(spk_printer *printer, spk_bytes text);

/* For a terminal: what could drive one, or is not UTF-8, is spelled out as \x1b or \u202e. */
void spk_print_escaped(spk_printer *printer, spk_bytes text);

#endif
