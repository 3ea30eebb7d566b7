#include "base/sized.h"

spk_status spki_take_sized(void *ours, size_t our_size, const void *theirs, size_t first_size,
                           const char *type, spk_error *error) {
    size_t their_size = 0;
    if (theirs) {
        memcpy(&their_size, theirs, sizeof their_size);
    }
    if (their_size >= first_size) {
        spki_copy_sized(ours, our_size, theirs);
        return SPK_OK;
    }
    memset(ours, 0, our_size);
    return theirs ? spki_fail(error, SPK_ERROR_MISUSE, "`struct_size` is %lu: set it to sizeof(%s)",
                              (unsigned long)their_size, type)
                  : SPK_OK;
}
