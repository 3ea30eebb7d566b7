#include "agent/methods.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* ---- Text. The JVM's "modified UTF-8" encodes each UTF-16 unit on its own. ---- */

enum { REPLACEMENT = 0xFFFD, FIRST_HIGH = 0xD800, FIRST_LOW = 0xDC00, SURROGATE_MASK = 0xFC00 };

static unsigned take_unit(const uint8_t **text, const uint8_t *end) {
    unsigned unit = *(*text)++;
    if (unit < 0x80) {
        return unit;
    }
    if (unit < 0xC0 || unit >= 0xF0) {
        return REPLACEMENT;
    }
    unsigned more = unit < 0xE0 ? 1 : 2;
    for (unit &= 0x3FU >> more; more && *text < end && (**text & 0xC0) == 0x80; more--) {
        unit = unit << 6 | (*(*text)++ & 0x3FU);
    }
    return more ? REPLACEMENT : unit;
}

static void print_escaped(FILE *out, const char *text, size_t size) {
    for (const uint8_t *at = (const uint8_t *)text, *end = at + size; at < end;) {
        unsigned unit = take_unit(&at, end);
        const uint8_t *after_next = at;
        unsigned next = at < end ? take_unit(&after_next, end) : 0;
        if ((unit & SURROGATE_MASK) == FIRST_HIGH && (next & SURROGATE_MASK) == FIRST_LOW) {
            fprintf(out, "\\u%04x\\u%04x", unit, next);
            at = after_next;
        } else if (unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\') {
            putc((int)unit, out);
        } else {
            bool is_lone =
                (unit & SURROGATE_MASK) == FIRST_HIGH || (unit & SURROGATE_MASK) == FIRST_LOW;
            fprintf(out, "\\u%04x", is_lone ? REPLACEMENT : unit);
        }
    }
}

void spki_agent_print_string(FILE *out, const char *text) {
    putc('"', out);
    print_escaped(out, text, strlen(text));
    putc('"', out);
}

/* ---- Methods ---- */

void spki_agent_print_name(FILE *out, jvmtiEnv *jvmti, jmethodID method) {
    jclass holder;
    char *signature = NULL, *name = NULL;
    putc('"', out);
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &holder) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetClassSignature(jvmti, holder, &signature, NULL) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL) == JVMTI_ERROR_NONE &&
        strlen(signature) >= 2) {
        print_escaped(out, signature + 1, strlen(signature) - 2); /* between the L and the ; */
        putc('.', out);
        print_escaped(out, name, strlen(name));
    } else {
        putc('?', out);
    }
    putc('"', out);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
}

bool spki_agent_is_method_of(jvmtiEnv *jvmti, jmethodID method, const char *holder) {
    jclass found;
    char *signature = NULL;
    bool is_equal =
        (*jvmti)->GetMethodDeclaringClass(jvmti, method, &found) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetClassSignature(jvmti, found, &signature, NULL) == JVMTI_ERROR_NONE &&
        strcmp(signature, holder) == 0;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    return is_equal;
}

void spki_agent_print_signature(FILE *out, jvmtiEnv *jvmti, jmethodID method) {
    char *signature = NULL;
    bool known = (*jvmti)->GetMethodName(jvmti, method, NULL, &signature, NULL) == JVMTI_ERROR_NONE;
    spki_agent_print_string(out, known ? signature : "");
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
}

static void print_file(FILE *out, jvmtiEnv *jvmti, jmethodID method) {
    jclass holder;
    char *file;
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &holder) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetSourceFileName(jvmti, holder, &file) == JVMTI_ERROR_NONE) {
        fputs(",\"file\":", out);
        spki_agent_print_string(out, file);
        (*jvmti)->Deallocate(jvmti, (unsigned char *)file);
    }
}

static int compare_lines(const void *left, const void *right) {
    const jvmtiLineNumberEntry *a = left, *b = right;
    return a->start_location != b->start_location
               ? (a->start_location > b->start_location) - (a->start_location < b->start_location)
               : (a->line_number > b->line_number) - (a->line_number < b->line_number);
}

static void print_lines(FILE *out, jvmtiEnv *jvmti, jmethodID method) {
    jvmtiLineNumberEntry *lines;
    jint count;
    if ((*jvmti)->GetLineNumberTable(jvmti, method, &count, &lines) != JVMTI_ERROR_NONE) {
        return;
    }
    if (count > 0) { /* a class file may list them in any order */
        qsort(lines, (size_t)count, sizeof *lines, compare_lines);
    }
    fputs(",\"lines\":[", out);
    for (jint i = 0; i < count; i++) {
        fprintf(out, "%s[%d,%d]", i > 0 ? "," : "", (int)lines[i].start_location,
                (int)lines[i].line_number);
    }
    putc(']', out);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)lines);
}

void spki_agent_print_source(FILE *out, jvmtiEnv *jvmti, jmethodID method) {
    fputs("{\"signature\":", out);
    spki_agent_print_signature(out, jvmti, method);
    print_file(out, jvmti, method);
    print_lines(out, jvmti, method);
    putc('}', out);
}
