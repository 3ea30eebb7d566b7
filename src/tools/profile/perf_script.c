/* perf prints the fields that were asked for, always in this order:
 *
 *     [COMMAND PID CPU] [SECONDS.FRACTION:] [PERIOD] [EVENT:] ADDRESS [SYMBOL (FILE)]
 *
 * With call chains the line ends before ADDRESS, and a line for each frame follows. */
#include "profile/perf_script.h"

#include "base/error.h"
#include "io/input.h"
#include "profile/scan.h"

#include <stdlib.h>
#include <string.h>

enum { NANOSECONDS = 1000000000, ADDRESS_DIGITS = 16 };

typedef struct perf_reader {
    spki_perf_sink *sink;
    void *context;
    spk_error *error;
    spki_line line;
    spki_perf_sample sample;
    uint64_t chain_heading; /* the line that began the current call chain, or 0 */
    uint64_t last_frame;    /* the line of the last frame, or 0 */
    bool awaits_address;
    bool saw_address;
} perf_reader;

static const char *word_end(const char *word) {
    return word + strcspn(word, " \t\r");
}

static const char *next_word(const char *word) {
    return spki_skip_blanks(word_end(word));
}

static bool parse_address(const char *word, uint64_t *address) {
    spki_skip_hex_prefix(&word);
    const char *end = word;
    return spki_scan_hex(&end, UINT64_MAX, address) && end - word <= ADDRESS_DIGITS &&
           spki_ends_word(end);
}

/* A symbol such as "add" is hexadecimal too, but is short and does not start with a digit. */
static bool is_surely_a_number(const char *word) {
    uint64_t number;
    return parse_address(word, &number) && (spki_is_digit(*word) || number > UINT32_MAX);
}

static bool is_event(const char *word) {
    return *word && word_end(word)[-1] == ':';
}

static bool parse_time(const char *word, uint64_t *time) {
    uint64_t seconds;
    if (!spki_scan_decimal(&word, UINT64_MAX / NANOSECONDS - 1, &seconds) || word[0] != '.' ||
        !spki_is_digit(word[1])) {
        return false;
    }
    uint64_t fraction = 0;
    for (uint64_t unit = NANOSECONDS / 10; spki_is_digit(*++word); unit /= 10) {
        fraction += unit * (uint64_t)(*word - '0');
    }
    *time = seconds * NANOSECONDS + fraction;
    return word[0] == ':' && spki_ends_word(word + 1);
}

static spk_status refuse(const perf_reader *reader, const char *cause) {
    return spki_fail_at(reader->error, SPK_ERROR_BAD_INPUT, reader->line.number,
                        "%s; give the output of 'perf script -F time,ip', or one hexadecimal "
                        "address a line: '%.100s'",
                        cause, reader->line.text);
}

static spk_status emit(perf_reader *reader, uint64_t address) {
    reader->sample.address = address;
    reader->awaits_address = false;
    return reader->sink(reader->context, reader->sample, reader->error);
}

static spk_status end_chain(perf_reader *reader) {
    return reader->awaits_address ? emit(reader, 0) : SPK_OK;
}

/* A tab, then an address in a column of its own. */
static bool parse_frame(const char *line, uint64_t *address) {
    const char *word = spki_skip_blanks(line);
    return *line == '\t' && word_end(word) == line + 1 + ADDRESS_DIGITS &&
           parse_address(word, address);
}

static spk_status read_frame(perf_reader *reader, uint64_t address) {
    /* With `-F ip` a chain has no heading, and only a blank line comes before it. */
    if (!reader->chain_heading &&
        (!reader->last_frame || reader->line.number > reader->last_frame + 1)) {
        reader->sample.has_time = false;
        reader->awaits_address = true;
    }
    reader->last_frame = reader->line.number;
    reader->saw_address = true;
    return reader->awaits_address ? emit(reader, address) : SPK_OK;
}

static spk_status read_sample(perf_reader *reader, const char *word) {
    const char *time = word;
    while (*time && !parse_time(time, &reader->sample.time)) {
        time = next_word(time);
    }
    bool has_time = reader->sample.has_time = *time != '\0';
    word = has_time ? next_word(time) : word;
    if (strncmp(word, "PERF_RECORD_", strlen("PERF_RECORD_")) == 0) {
        return SPK_OK;
    }
    const char *second = next_word(word);
    bool starts_with_decimal = spki_is_digit(*word) && spki_ends_word(spki_skip_digits(word));
    if (starts_with_decimal && (is_event(second) || (has_time && is_surely_a_number(second)))) {
        word = second; /* past the period */
    }
    word = is_event(word) ? next_word(word) : word;
    reader->awaits_address = *word == '\0';
    reader->chain_heading = reader->awaits_address ? reader->line.number : 0;
    if (reader->awaits_address) {
        return SPK_OK;
    }
    uint64_t address;
    if (!parse_address(word, &address)) {
        return refuse(reader, "found no address");
    }
    if (is_surely_a_number(next_word(word))) {
        return refuse(reader, "either of two numbers could be the address");
    }
    reader->saw_address = true;
    return emit(reader, address);
}

static spk_status read_line(perf_reader *reader) {
    const char *text = reader->line.text;
    const char *fault = strncmp(text, "PERFILE2", strlen("PERFILE2")) == 0
                            ? "this is perf's binary data"
                            : spki_line_fault(text, reader->line.size);
    if (fault) {
        return refuse(reader, fault);
    }
    const char *first = spki_skip_blanks(text);
    if (*first == '#') {
        return SPK_OK;
    }
    uint64_t address;
    if (parse_frame(text, &address)) {
        return read_frame(reader, address);
    }
    spk_status status = end_chain(reader);
    return status == SPK_OK ? read_sample(reader, first) : status;
}

spk_status spki_read_perf_script(spk_input *input, spki_perf_sink *sink, void *context,
                                 spk_error *error) {
    perf_reader reader = {.sink = sink, .context = context, .error = error};
    spk_status status = SPK_OK;
    while (status == SPK_OK && spki_read_line(input, &reader.line)) {
        status = read_line(&reader);
    }
    if (status == SPK_OK) {
        status = spki_input_status(input, error);
    }
    if (status == SPK_OK && reader.chain_heading && !reader.saw_address) {
        return spki_fail_at(error, SPK_ERROR_BAD_INPUT, reader.chain_heading,
                            "no sample has an address; run 'perf script -F time,ip'");
    }
    return status == SPK_OK ? end_chain(&reader) : status;
}
