#include <criterion/criterion.h>
#include <scopepack/base.h>
#include <string.h>

Test(status, each_has_a_text_of_its_own) {
    const char *unknown = spk_status_text((spk_status)(SPK_ERROR_UNAVAILABLE + 1));
    cr_assert(strstr(unknown, "unknown"));
    for (int status = SPK_OK; status <= SPK_ERROR_UNAVAILABLE; status++) {
        const char *text = spk_status_text((spk_status)status);
        cr_assert(strcmp(text, unknown) != 0);
        for (int earlier = SPK_OK; earlier < status; earlier++) {
            cr_assert(strcmp(text, spk_status_text((spk_status)earlier)) != 0);
        }
    }
}
