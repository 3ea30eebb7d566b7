/* The capture that the agent writes. Any thread may call these. After a failure it says why, once,
 * keeps the whole lines written so far, and takes no more. */
#ifndef SPK_HOTSPOT_AGENT_CAPTURE_FILE_H
#define SPK_HOTSPOT_AGENT_CAPTURE_FILE_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One line on standard error. */
void spk_agent_say(const char *format, ...) SPK_PRINTF(1, 2);

/* The first "%p" of `path` stands for the process id. */
bool spk_capture_open(const char *path);
bool spk_capture_is_open(void);
void spk_capture_stop(const char *cause);

/* A method that is reported twice is written once. */
void spk_capture_add(const void *code, uint32_t compile_id, const char *line, size_t size);
void spk_capture_set_unload_time(const void *code, uint64_t time);

#endif
