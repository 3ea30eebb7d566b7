#include "agent/line.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Names. The JVM's "modified UTF-8" encodes each UTF-16 unit on its own. ---- */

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

/* "java/lang/String.hashCode", or "?" for a method whose class is already gone. */
static void print_name(FILE *out, jvmtiEnv *jvmti, jmethodID method) {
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

/* The scopes know a method by an id. The event lists the same frames, site by site, with JVMTI's
 * handles for their methods, and so gives each id its name. */
static void print_method_names(FILE *out, jvmtiEnv *jvmti, unsigned bias,
                               const loaded_method *loaded) {
    enum { MAX_IDS = 1 << 16 };
    uint8_t named[MAX_IDS / 8] = {0};
    const nmethod_view *view = &loaded->view;
    spki_hotspot_cursor cursor = {view->scopes.data, view->scopes.size, 0, bias, NULL};
    const char *separator = "";
    jint site = 0, site_count = loaded->inlining ? loaded->inlining->numpcs : 0;
    for (size_t row = 0; row < view->pcs.size / HOTSPOT_ROW_SIZE && site < site_count; row++) {
        uint32_t scope =
            spki_load_le32((const uint8_t *)view->pcs.data + row * HOTSPOT_ROW_SIZE + 4);
        const PCStackInfo *frames = scope ? &loaded->inlining->pcinfo[site++] : NULL;
        for (jint depth = 0; scope && depth < frames->numstackframes; depth++) {
            cursor.at = scope;
            scope = spki_hotspot_read_integer(&cursor);
            uint32_t id = spki_hotspot_read_integer(&cursor);
            if (!cursor.fault && id < MAX_IDS && !(named[id / 8] >> id % 8 & 1)) {
                named[id / 8] |= (uint8_t)(1 << id % 8);
                fprintf(out, "%s\"%" PRIu32 "\":", separator, id);
                print_name(out, jvmti, frames->methods[depth]);
                separator = ",";
            }
        }
    }
}

/* ---- The line ---- */

static void print_section(FILE *out, const char *key, spk_bytes section) {
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = section.data;
    fprintf(out, ",\"%s\":\"", key);
    for (size_t i = 0; i < section.size; i++) {
        putc_unlocked(digits[bytes[i] >> 4], out);
        putc_unlocked(digits[bytes[i] & 15], out);
    }
    putc('"', out);
}

char *spki_agent_format_line(jvmtiEnv *jvmti, const spki_hotspot_dialect *dialect,
                             const loaded_method *loaded, size_t *size) {
    const nmethod_view *view = &loaded->view;
    char *text = NULL;
    FILE *out = open_memstream(&text, size);
    if (!out) {
        return NULL;
    }
    fprintf(out, "{\"vm\":\"hotspot\",\"release\":%d,\"name\":", dialect->release);
    print_name(out, jvmti, loaded->method);
    fprintf(out,
            ",\"tier\":%" PRIu32 ",\"code_size\":%d,\"frame_size\":%" PRIu32
            ",\"first_stack_slot\":%" PRIu32,
            view->tier, (int)loaded->code_size, view->frame_size, view->first_stack_slot);
    print_section(out, "pcs", view->pcs);
    print_section(out, "scopes", view->scopes);
    print_section(out, "oop_maps", view->oop_maps);
    fputs(",\"methods\":{", out);
    print_method_names(out, jvmti, dialect->bias, loaded);
    fprintf(out,
            "},\"code_address\":%" PRIuPTR ",\"load_time\":%" PRIu64 ",\"unload_time\":%-*d}\n",
            (uintptr_t)loaded->code, loaded->load_time, UNLOAD_TIME_COLUMNS, 0);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}
