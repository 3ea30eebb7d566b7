/* Collections, failed guards and traces leave results as they were, in every kind of frame. */
#include "vm.hpp"

#include <criterion/criterion.h>
#include <stdexcept>
#include <thread>

#define expect_text(got, wanted)                                                                   \
    do {                                                                                           \
        std::string text = (got);                                                                  \
        cr_assert(text == (wanted), "got: %s", text.c_str());                                      \
    } while (0)

static const std::string callers = "nine@30, between, dynamic@51, outer@62, host";

/* Whether the function has a safepoint for which `test` holds. */
static bool has_safepoint(Vm &vm, const char *name,
                          const std::function<bool(const spk_unit *, uint32_t)> &test) {
    spk_code code = vm.code_of(name);
    spk_unit unit;
    spk_open(&unit, code.blob, code.blob_size);
    for (uint32_t site = 0; site < spk_site_count(&unit); site++) {
        if (spk_site_has_map(&unit, site) && test(&unit, site)) {
            return true;
        }
    }
    return false;
}

static bool has_root(Vm &vm, const char *name, spk_root_kind kind, spk_kind place) {
    return has_safepoint(vm, name, [=](const spk_unit *unit, uint32_t site) {
        spk_root root;
        for (uint64_t cursor = 0; spk_read_roots(unit, site, &cursor, &root, 1);) {
            if (root.kind == kind && root.place.kind == place) {
                return true;
            }
        }
        return false;
    });
}

/* LLVM must have made the frames that the program is meant to have. */
static void expect_frames(Vm &vm, bool frame_pointers, bool registers) {
    spk_kind place = registers ? SPK_REG : SPK_MEM;
    cr_assert(has_root(vm, "outer", SPK_ROOT_PLAIN, place));
    cr_assert(has_root(vm, "nine", SPK_ROOT_DERIVED, place));
    cr_assert_eq(vm.code_of("between").flags, SPK_CODE_NO_ROOTS);
    cr_assert(has_safepoint(vm, "outer", [=](const spk_unit *unit, uint32_t site) {
        spk_step step = spk_site_step(unit, site);
        bool has_pushed = step.frame_size > spk_frame_size(unit) + sizeof(void *);
        return frame_pointers ? step.reg == SPK_STUB_FP : step.reg == SPK_STUB_SP && has_pushed;
    }));
    cr_assert(has_safepoint(vm, "dynamic",
                            [](const spk_unit *unit, uint32_t) { return !spk_frame_size(unit); }));
    cr_assert(has_safepoint(vm, "inner", [=](const spk_unit *unit, uint32_t site) {
        spk_frame frame;
        return spk_site_pc(unit, site) == spk_code_size(unit) &&
               spk_read_frames(unit, site, &frame, 1) == 2 &&
               spk_read_value(unit, &frame.values, 1).kind == place;
    }));
}

static void collect_and_deoptimize(bool frame_pointers, bool registers) {
    std::vector<const char *> options{"-spp-rematerialization-threshold=0"};
    if (registers) {
        options.insert(options.end(),
                       {"-use-registers-for-deopt-values", "-max-registers-for-gc-values=4",
                        "-fixup-allow-gcptr-in-csr"});
    }
    set_llvm_options(options);
    Vm vm;
    vm.jit.add(replaced(read_ir("program.ll"), "uwtable",
                        frame_pointers ? R"(uwtable "frame-pointer"="all")" : "uwtable"));
    expect_frames(vm, frame_pointers, registers);
    const std::vector<int64_t> expected = vm.run();
    cr_assert(vm.moves == 0 && vm.deoptimizations == 0);

    vm.collects = true;
    vm.on_observe = [&] { expect_text(vm.trace(), "guarded@10 in inner@21, " + callers); };
    cr_assert(vm.run() == expected && vm.moves > 0);

    vm.guard_limit = 3;
    vm.on_interpret = [&] { expect_text(vm.trace(), callers); };
    cr_assert(vm.run() == expected && vm.deoptimizations == 5);

    /* The interpreter calls compiled code, whose guard fails too. */
    bool nested = false;
    vm.on_observe = nullptr;
    vm.on_interpret = [&] {
        if (std::exchange(nested, true)) {
            expect_text(vm.trace(), callers + ", " + callers);
        } else {
            cr_assert_eq(vm.thread.call(vm.jit.find("outer"), 7), expected[7]);
            nested = false;
        }
    };
    cr_assert(vm.run() == expected && vm.deoptimizations == 15);

    vm.on_interpret = nullptr;
    vm.forgets_last_root = true;
    cr_assert(vm.run() != expected, "a lost root goes unnoticed");
}

Test(frames, with_slots_and_no_frame_pointers) {
    collect_and_deoptimize(false, false);
}

Test(frames, with_slots_and_frame_pointers) {
    collect_and_deoptimize(true, false);
}

Test(frames, with_registers_and_no_frame_pointers) {
    collect_and_deoptimize(false, true);
}

Test(frames, with_registers_and_frame_pointers) {
    collect_and_deoptimize(true, true);
}

/* Its slots are then found from a third register, rbx. */
Test(frames, with_a_dynamic_frame_that_is_realigned) {
    Vm vm;
    vm.jit.add(replaced(read_ir("program.ll"), "%count = add", R"(
        %wide = alloca i64, align 128
        store volatile i64 0, ptr %wide
        %count = add)"));
    cr_assert(has_safepoint(vm, "dynamic", [](const spk_unit *unit, uint32_t site) {
        spk_root root;
        uint64_t cursor = 0;
        return spk_read_roots(unit, site, &cursor, &root, 1) && root.place.reg == 3;
    }));
    const std::vector<int64_t> expected = vm.run();
    vm.collects = true;
    vm.guard_limit = 3;
    cr_assert(vm.run() == expected);
}

Test(frames, a_deoptimized_frame_returns_to_the_host) {
    Vm vm;
    vm.jit.add(read_ir("program.ll"));
    int64_t object[5] = {6};
    auto *function = vm.jit.find<int64_t(int64_t *, int64_t)>("inner");
    int64_t expected = vm.thread.call(function, object, 5);
    vm.collects = true;
    vm.guard_limit = 0;
    vm.on_interpret = [&] { expect_text(vm.trace(), "host"); };
    cr_assert(vm.thread.call(function, object, 5) == expected && vm.deoptimizations == 1);
}

Test(frames, an_exception_leaves_the_thread_usable) {
    Vm vm;
    vm.jit.add(read_ir("program.ll"));
    const std::vector<int64_t> expected = vm.run();
    vm.collects = true;
    vm.guard_limit = 0;
    for (auto *hook : {&vm.on_observe, &vm.on_interpret}) {
        *hook = [] { throw std::range_error("from the host"); };
        cr_assert_throw(vm.run(), std::range_error);
        *hook = nullptr;
        expect_text(vm.trace(), "");
        cr_assert(vm.run() == expected);
    }
}

Test(frames, another_thread_walks_one_that_waits) {
    Vm vm;
    vm.jit.add(read_ir("program.ll"));
    std::string seen;
    vm.on_observe = [&] { std::thread([&] { seen = vm.trace(); }).join(); };
    vm.run();
    expect_text(seen, "guarded@10 in inner@21, " + callers);
}

Test(frames, arguments_and_results_pass_in_every_place) {
    Vm vm;
    llvm::cantFail(vm.jit.runtime().define("digits", [](scopepack::Arguments arguments) {
        double number = llvm::bit_cast<double>(arguments.frame.vectors[0][0]);
        for (size_t i = 0; i < 8; i++) {
            number = 10 * number + double(arguments[i]);
        }
        return llvm::bit_cast<uint64_t>(number);
    }));
    vm.jit.add(R"(declare double @digits(double, i64, i64, i64, i64, i64, i64, i64, i64)
        define double @pass() {
          %r = call double @digits(double 1.0, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9)
          ret double %r
        })");
    cr_assert_eq(vm.thread.call(vm.jit.find<double()>("pass")), 123456789.0);
}

/* ---- What cannot be walked says so ---- */

static void expect_refusal(Vm &vm, const char *cause) {
    std::string message = llvm::toString(vm.thread.visit_roots([](void *, uint8_t) {}));
    cr_assert(message.find(cause) != std::string::npos, "got: %s", message.c_str());
}

Test(frames, a_function_with_no_unwind_table_ends_the_walk) {
    for (std::string linkage : {"", "private"}) {
        Vm vm;
        std::string ir = replaced(read_ir("program.ll"), "i64 %z) #0", "i64 %z) noinline nounwind");
        vm.jit.add(replaced(ir, "define i64 @between", "define " + linkage + " i64 @between"));
        std::string seen;
        vm.on_observe = [&] {
            seen = vm.trace();
            expect_refusal(vm, linkage.empty() ? "step is not known" : "GC map");
        };
        vm.run();
        expect_text(seen, "guarded@10 in inner@21, nine@30, " +
                              std::string(linkage.empty() ? "between" : "?") + ", unknown");
    }
}

Test(frames, a_plain_c_function_cannot_walk) {
    static Vm *vm;
    static std::string seen;
    Vm own;
    vm = &own;
    auto plain = +[] {
        expect_refusal(*vm, "OrcRuntime::define");
        vm->on_observe = [] { seen = vm->trace(); };
        vm->run();
    };
    vm->jit.define_address("plain", reinterpret_cast<void *>(plain));
    vm->jit.add(read_ir("program.ll") + "declare void @plain()\n"
                                        "define void @calls() { call void @plain() ret void }");
    vm->thread.call(vm->jit.find<void()>("calls"));
    expect_text(seen, "guarded@10 in inner@21, " + callers + ", unknown");
}

Test(frames, entering_the_runtime_needs_a_thread, .exit_code = 1) {
    Vm vm;
    vm.jit.add(read_ir("program.ll"));
    vm.jit.find("outer")(1);
}
