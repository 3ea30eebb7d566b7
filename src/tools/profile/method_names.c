#include "profile/method_names.h"

#include "common/numbers.h"

#include <inttypes.h>
#include <string.h>

static void put_text(spki_byte_builder *out, const char *text) {
    spki_put_bytes(out, text, strlen(text));
}

/* ---- A JVM's hidden classes, as in "Foo$$Lambda$12.0x00007f1dc004bf08.apply" ---- */

/* The length of ".0x" and an address, if they start at `at` and a dot follows them. Else 0. */
static size_t class_address_size(const char *at, const char *end) {
    enum { PREFIX = 3, FEWEST_DIGITS = 8 };
    if (end - at < PREFIX || (*at != '.' && *at != '/') || at[1] != '0' || at[2] != 'x') {
        return 0;
    }
    const char *after = at + PREFIX;
    while (after < end && spki_digit_value(*after) < 16) {
        after++;
    }
    return after < end && *after == '.' && after - at >= PREFIX + FEWEST_DIGITS
               ? (size_t)(after - at)
               : 0;
}

/* Release 17 also numbers its lambdas, in the order in which they were first used. */
static size_t without_lambda_number(const char *name, size_t size) {
    static const char mark[] = "$$Lambda$";
    size_t end = size, mark_size = sizeof mark - 1;
    while (end > 0 && spki_is_digit(name[end - 1])) {
        end--;
    }
    return end >= mark_size && memcmp(name + end - mark_size, mark, mark_size) == 0 ? end - 1
                                                                                    : size;
}

static void put_stable_name(spki_byte_builder *out, spk_bytes name) {
    const char *start = name.data, *end = start + name.size;
    for (const char *at = start; at < end; at++) {
        size_t skipped = class_address_size(at, end);
        if (skipped > 0) {
            spki_put_bytes(out, start, without_lambda_number(start, (size_t)(at - start)));
            start = at + skipped;
            break;
        }
    }
    spki_put_bytes(out, start, (size_t)(end - start));
}

/* ---- Signatures ---- */

/* Steps over one type of a JVM's descriptor, and appends it as Java spells it. */
static bool put_type(spki_byte_builder *out, const char **at, const char *end) {
    static const char letters[] = "ZBCSIJFD";
    static const char *const words[] = {"boolean", "byte", "char",  "short",
                                        "int",     "long", "float", "double"};
    size_t dimensions = 0;
    for (; *at < end && **at == '['; ++*at) {
        dimensions++;
    }
    if (*at == end) {
        return false;
    }
    const char *letter = memchr(letters, **at, sizeof letters - 1);
    const char *last = **at == 'L' ? memchr(*at, ';', (size_t)(end - *at)) : NULL;
    if (letter) {
        put_text(out, words[letter - letters]);
    } else if (last) {
        spki_put_bytes(out, *at + 1, (size_t)(last - *at - 1));
    } else {
        return false;
    }
    *at = (last ? last : *at) + 1;
    while (dimensions-- > 0) {
        put_text(out, "[]");
    }
    return true;
}

/* A descriptor becomes its list of parameters, since folded stacks cannot carry its semicolons.
 * Any other signature stays as it is. */
static void put_signature(spki_byte_builder *out, spk_bytes signature) {
    if (signature.size == 0) {
        return;
    }
    const char *first = signature.data, *end = first + signature.size, *at = first + 1;
    size_t mark = out->bytes.count;
    bool is_descriptor = *first == '(';
    put_text(out, "(");
    while (is_descriptor && at < end && *at != ')') {
        put_text(out, at > first + 1 ? "," : "");
        is_descriptor = put_type(out, &at, end);
    }
    put_text(out, ")");
    if (!is_descriptor || end - at < 2 || at[1] == '\0' || !strchr("VZBCSIJFDL[", at[1])) {
        out->bytes.count = mark;
        spki_put_bytes(out, signature.data, signature.size);
    }
}

void spki_put_method_name(spki_byte_builder *out, const spki_opened_unit *opened,
                          const spk_call *call, bool is_outermost, bool with_signature) {
    const spk_unit_info *info = &opened->info;
    const spk_method *method = call ? spk_find_method(info, call->method) : NULL;
    const spk_method_source *source = call ? spk_find_source(info, call->method) : NULL;
    spk_bytes name = method ? method->name : (spk_bytes){0};
    spk_bytes signature = source ? source->signature : (spk_bytes){0};
    name = name.size == 0 && is_outermost ? info->name : name;
    signature = signature.size == 0 && is_outermost ? info->signature : signature;
    if (name.size > 0) {
        put_stable_name(out, name);
    } else {
        char unnamed[32];
        snprintf(unnamed, sizeof unnamed, "%s %" PRIu64, call ? "method" : "unit",
                 call ? call->method : (uint64_t)opened->number);
        put_text(out, unnamed);
    }
    if (with_signature) {
        put_signature(out, signature);
    }
}
