/* Any capture is refused with a cause, or gives blobs that spk_verify accepts.
 *
 * Mutations of hex seldom get far. So an input that does not start with a brace is taken as raw
 * sections: a byte for the release, two for the sizes of "pcs" and "oop_maps", then all three. */
#include <scopepack/hotspot.h>
#include <stdlib.h>

static spk_status verify_unit(void *context, const spk_unit_info *info, spk_recorder *recorder,
                              spk_error *error) {
    (void)context, (void)info;
    size_t size;
    if (spk_finish(recorder, &size) != SPK_OK) {
        abort();
    }
    void *blob = malloc(size);
    if (spk_copy_blob(recorder, blob, size) || spk_verify(blob, size, NULL, error)) {
        abort();
    }
    free(blob);
    return SPK_OK;
}

static void import(const void *text, size_t size) {
    spk_input *input;
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_error error = {0};
    uint64_t cut_line;
    if (spk_input_open_memory(&input, text, size, NULL, NULL) == SPK_OK &&
        spk_hotspot_read(input, recorder, verify_unit, NULL, &cut_line, NULL, &error) != SPK_OK &&
        (error.line == 0 || error.message[0] == '\0')) {
        abort();
    }
    spk_input_close(input);
    spk_recorder_destroy(recorder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { HEADER = 3 };
    static const char *const keys[] = {"pcs", "oop_maps", "scopes"};
    if (size < HEADER || data[0] == '{') {
        import(data, size);
        return 0;
    }
    char *line = malloc(2 * size + 256);
    char *end = line + sprintf(line,
                               "{\"vm\":\"hotspot\",\"release\":%d,\"code_size\":1,"
                               "\"frame_size\":1,\"first_stack_slot\":584",
                               17 + data[0] % 3 * 4);
    const size_t sizes[] = {(size_t)data[1] * 16, (size_t)data[2] * 4, size};
    for (size_t i = 0, at = HEADER; i < 3; i++) {
        end += sprintf(end, ",\"%s\":\"", keys[i]);
        for (size_t left = sizes[i]; left && at < size; left--, at++) {
            *end++ = "0123456789abcdef"[data[at] >> 4];
            *end++ = "0123456789abcdef"[data[at] & 15];
        }
        *end++ = '"';
    }
    *end++ = '}';
    import(line, (size_t)(end - line));
    free(line);
    return 0;
}
