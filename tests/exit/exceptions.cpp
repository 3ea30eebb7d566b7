// A C++ exception passes from a callback through the library, which then works again.
#include <scopepack/exit.h>
#include <scopepack/recorder.h>

#include <cstdio>
#include <stdexcept>
#include <vector>

namespace {

int made, released, throwing_call;

bool allocate(void *, const spk_datum *, uint32_t, size_t, spk_handle *out) {
    if (made + 1 == throwing_call) {
        throwing_call = 0;
        throw std::runtime_error("out of memory");
    }
    *out = static_cast<spk_handle>(++made);
    return true;
}

std::vector<char> record_two_objects() {
    spk_recorder *recorder = spk_recorder_create(nullptr);
    spk_begin_site(recorder, 0, 0);
    spk_begin_frame(recorder, 1, 0, 0);
    spk_add_value(recorder, spk_node_ref(0));
    spk_add_value(recorder, spk_node_ref(1));
    for (int i = 0; i < 2; i++) {
        spk_begin_node(recorder, SPK_OP_OBJECT, 0);
        spk_add_value(recorder, spk_const(SPK_I32, 1));
    }
    spk_end_site(recorder);
    size_t size = 0;
    spk_finish(recorder, &size);
    std::vector<char> blob(size);
    spk_copy_blob(recorder, blob.data(), size);
    spk_recorder_destroy(recorder);
    return blob;
}

void report(const char *what, int outcome) {
    std::printf("%s %d: made %d, released %d\n", what, outcome, made, released);
}

} // namespace

int main() {
    std::vector<char> blob = record_two_objects();
    spk_machine machine{};
    machine.struct_size = sizeof machine;
    spk_host host{};
    host.struct_size = sizeof host;
    host.allocate = allocate;
    host.release = [](void *, spk_handle) { released++; };

    spk_unit unit;
    spk_open(&unit, blob.data(), blob.size());
    spk_deopt *deopt = spk_deopt_create(&host, nullptr);
    try {
        throwing_call = 2;
        spk_deopt_run(deopt, &unit, 0, &machine, nullptr);
    } catch (const std::runtime_error &) {
        spk_deopt_clear(deopt);
        report("caught", 0);
    }
    report("run", spk_deopt_run(deopt, &unit, 0, &machine, nullptr));
    spk_deopt_destroy(deopt);

    spk_exit_options options{};
    options.struct_size = sizeof options;
    options.host = &host;
    options.slot_of = [](void *, const spk_datum *datum) { return datum->handle; };
    spk_exit *exits = spk_exit_create(&options, nullptr);
    spk_exit_unit code{blob.data(), blob.size(), 0, 0, nullptr, 0};
    uint64_t slots[2];
    spk_exit_target target{slots, 2, nullptr};
    try {
        throwing_call = made + 2;
        spk_exit_at_site(exits, &code, 0, &machine, &target, nullptr);
    } catch (const std::runtime_error &) {
        spk_exit_unwind(exits, 0);
        report("caught", static_cast<int>(spk_exit_depth(exits)));
    }
    report("exit", spk_exit_at_site(exits, &code, 0, &machine, &target, nullptr));
    spk_exit_destroy(exits);
}
