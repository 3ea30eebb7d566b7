/* A compiled method or a stub, as a line of a capture. */
#ifndef SPKI_HOTSPOT_AGENT_LINE_H
#define SPKI_HOTSPOT_AGENT_LINE_H

#include "agent/nmethod.h"

#include <jvmti.h>
#include <jvmticmlr.h>

/* Each line ends with `"unload_time":`, this many columns for it, a brace and a newline. An unload
 * then fills in the method's own line, and adds none. */
enum { UNLOAD_TIME_COLUMNS = 19, UNLOAD_TIME_FROM_END = UNLOAD_TIME_COLUMNS + 2 };

typedef struct loaded_code {
    jmethodID method; /* or null, with a `stub_name` and an empty `view` */
    const char *stub_name;
    const uint8_t *code;
    jint code_size;
    const jvmtiCompiledMethodLoadInlineRecord *inlining; /* may be null */
    uint64_t load_time;
    bool describes_all_code;
    nmethod_view view;
} loaded_code;

/* The caller frees the text. Null when out of memory. */
char *spki_agent_format_line(jvmtiEnv *jvmti, const spki_hotspot_dialect *dialect,
                             const loaded_code *loaded, size_t *size);

#endif
