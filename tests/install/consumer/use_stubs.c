#include <scopepack/stubs.h>

void add_one(spk_stub_frame *frame) {
    frame->words[0] = frame->words[SPK_STUB_ARGUMENT] + 1;
}

SPK_DEFINE_STUB(enter_add_one, add_one);
uint64_t enter_add_one(uint64_t number);

int main(void) {
    return enter_add_one(41) == 42 ? 0 : 1;
}
