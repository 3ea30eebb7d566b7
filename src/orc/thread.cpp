/* A thread's stack, on which compiled frames and the host's take turns: entering the runtime,
 * walking, and deoptimizing. */
#include "runtime.hpp"

#include <algorithm>
#include <llvm/ADT/ScopeExit.h>
#include <ucontext.h>

namespace scopepack {

namespace {

thread_local OrcThread::State *running;

/* Compiled code has no way to take an error. A host may install LLVM's handler for these. */
[[noreturn]] void give_up(const char *cause) {
    llvm::report_fatal_error(llvm::Twine("scopepack: ") + cause, false);
}

/* The core's lack of memory is told as that of `new` is. */
template <class Object> Object *or_throw(Object *created) {
    return created ? created : throw std::bad_alloc();
}

} // namespace

/* Where compiled code called the runtime. */
struct OrcThread::Exit {
    spk_stub_frame *stub; /* or else the innermost frame was deoptimized, and is passed over: */
    spk_stack_top caller;
};

struct OrcThread::State {
    using Walker = Owned<spk_walker, spk_walker_destroy>;
    using Deopt = Owned<spk_deopt, spk_deopt_destroy>;

    const OrcRuntime::State &runtime;
    Walker walker{create_walker(0)};
    Walker sampler{create_walker(65536)}; /* a signal may interrupt a walk */
    std::vector<Deopt> idle_deopts{};     /* a guard may fail under another */
    std::atomic<Activation *> innermost{nullptr};

    /* ---- Walking ---- */

    /* False if its compiled code called something that is not of the runtime's, and left no trace
     * of where its frames end. */
    static bool find_top(const Activation *activation, spk_stack_top &top) {
        const Exit *exit = activation ? activation->exit.load(std::memory_order_acquire) : nullptr;
        top = !exit        ? spk_stack_top{}
              : exit->stub ? spk_stub_top(exit->stub, activation->stack_end)
                           : exit->caller;
        return exit || !activation;
    }

    static bool step_over(void *context, const spk_walk_frame *frame, spk_stack_top *caller) {
        const Activation *activation = static_cast<State *>(context)->innermost;
        /* A frame that is not just interrupted is that of a call(), whose activation is done. */
        if (frame->return_slot) {
            while (activation && activation->stack_end < frame->sp) {
                activation = activation->outer;
            }
            activation = activation ? activation->outer : nullptr;
        }
        return find_top(activation, *caller);
    }

    spk_walker *create_walker(size_t cache_size) {
        spk_walker_options options{};
        options.struct_size = sizeof options;
        options.cache_size = cache_size;
        options.types = runtime.options.types;
        options.register_count = SPK_STUB_REGISTERS;
        options.sp_register = SPK_STUB_SP;
        options.fp_register = SPK_STUB_FP;
        options.steps_by_size = true; /* so that code with no blob has an unknown step */
        options.base_is_sp = true;
        options.context = this;
        options.step_over = step_over;
        return or_throw(spk_walker_create(runtime.map.get(), &options, nullptr));
    }

    /* ---- Entering the runtime ---- */

    static Activation &activation_that_calls() {
        Activation *activation = running ? running->innermost.load() : nullptr;
        if (!activation || activation->exit) {
            give_up("compiled code was entered without OrcThread::call");
        }
        return *activation;
    }

    /* Shows walks where the compiled frames end, for as long as the result lives. */
    [[nodiscard]] static auto leave_at(Activation &activation, const Exit &exit) {
        activation.exit.store(&exit, std::memory_order_release);
        return llvm::make_scope_exit(
            [&activation] { activation.exit.store(nullptr, std::memory_order_release); });
    }

    static uint64_t call_function(spk_stub_frame &stub) {
        Exit exit{&stub, {}};
        auto left = leave_at(activation_that_calls(), exit);
        return (*reinterpret_cast<RuntimeFunction *>(stub.words[function_register]))({stub});
    }

    /* ---- Deoptimizing ---- */

    Deopt take_deopt() {
        if (idle_deopts.empty()) {
            /* To put it back must not fail, for by then there is a result to lose. */
            idle_deopts.reserve(idle_deopts.capacity() + 1);
            return Deopt(or_throw(spk_deopt_create(runtime.options.host, nullptr)));
        }
        Deopt deopt = std::move(idle_deopts.back());
        idle_deopts.pop_back();
        return deopt;
    }

    /* The host's callbacks may collect, which takes the walker, so this does without it. */
    void read_frames(spk_deopt *deopt, const spk_stack_top &top) const {
        spk_code code;
        spk_unit unit;
        if (!spk_code_map_find(runtime.map.get(), *top.return_slot - 1, &code)) {
            give_up("__llvm_deoptimize was called by code that this plugin did not link");
        }
        spk_open(&unit, code.blob, code.blob_size);
        uint32_t site = spk_find_site(&unit, static_cast<uint32_t>(*top.return_slot - code.start));
        if (!spk_site_has_map(&unit, site)) {
            give_up("__llvm_deoptimize was called from no statepoint");
        }
        spk_machine machine{};
        machine.struct_size = sizeof machine;
        machine.frame_base = top.sp;
        machine.registers = top.registers;
        machine.register_count = top.register_count;
        machine.types = runtime.options.types;
        spk_error error;
        spk_status status = spk_deopt_run(deopt, &unit, site, &machine, &error);
        if (status == SPK_ERROR_MEMORY) {
            throw std::bad_alloc();
        }
        if (status != SPK_OK) {
            give_up(error.message);
        }
    }

    spk_stack_top find_caller(const spk_stack_top &top, spk_register *registers) const {
        spk_walk_begin(walker.get(), &top);
        spk_walk_next(walker.get());
        const spk_walk_frame *caller = spk_walk_next(walker.get());
        spk_error error;
        if (spk_walk_end(walker.get(), &error) != SPK_OK) {
            give_up(error.message);
        }
        std::copy_n(caller->machine->registers, SPK_STUB_REGISTERS, registers);
        return {caller->return_slot, caller->sp, top.stack_end, registers, SPK_STUB_REGISTERS};
    }

    /* The frame's memory stays meanwhile, since it holds the registers of its callers. */
    uint64_t interpret(Activation &activation, const Exit &at_guard, const Exit &at_caller) {
        Deopt deopt = take_deopt();
        auto left = leave_at(activation, at_guard);
        read_frames(deopt.get(), spk_stub_top(at_guard.stub, activation.stack_end));
        activation.exit.store(&at_caller, std::memory_order_release);
        uint64_t result = runtime.options.interpret(*spk_deopt_result_of(deopt.get()));
        spk_deopt_clear(deopt.get());
        idle_deopts.push_back(std::move(deopt));
        return result;
    }

    /* Nothing here may have a destructor, for spk_resume drops this frame. */
    [[noreturn]] static void deoptimize(spk_stub_frame &stub) {
        Activation &activation = activation_that_calls();
        State &thread = activation.thread;
        spk_register registers[SPK_STUB_REGISTERS];
        Exit at_caller{nullptr,
                       thread.find_caller(spk_stub_top(&stub, activation.stack_end), registers)};
        uint64_t result = thread.interpret(activation, {&stub, {}}, at_caller);

        spk_walk_begin(thread.walker.get(), &at_caller.caller);
        const spk_walk_frame *caller = spk_walk_next(thread.walker.get());
        spk_error error;
        spk_resume(thread.walker.get(), caller, *at_caller.caller.return_slot, result, &error);
        give_up(error.message);
    }
};

void enter_function(spk_stub_frame *frame) {
    frame->words[0] = frame->vectors[0][0] = OrcThread::State::call_function(*frame);
}

void enter_deoptimization(spk_stub_frame *frame) {
    OrcThread::State::deoptimize(*frame);
}

uint64_t Arguments::operator[](size_t index) const {
    static constexpr uint8_t registers[] = {5, 4, 1, 2, 8, 9}; /* rdi, rsi, rdx, rcx, r8, r9 */
    const auto *pushed = reinterpret_cast<const uint64_t *>(frame.words[SPK_STUB_SP]);
    return index < std::size(registers) ? frame.words[registers[index]]
                                        : pushed[index - std::size(registers)];
}

OrcThread::OrcThread(OrcRuntime &runtime) : state(new State{runtime.state}) {
}

OrcThread::~OrcThread() = default;

OrcThread::Activation::Activation(OrcThread &owner, void *host_frame)
    : thread(*owner.state), interrupted(running), outer(thread.innermost),
      stack_end(reinterpret_cast<uintptr_t>(host_frame)), exit(nullptr) {
    running = &thread;
    thread.innermost.store(this, std::memory_order_release);
}

OrcThread::Activation::~Activation() {
    thread.innermost.store(outer, std::memory_order_release);
    running = interrupted;
}

llvm::Error OrcThread::visit_roots(llvm::function_ref<void(void *, uint8_t)> visit) {
    spk_stack_top top;
    if (!State::find_top(state->innermost, top)) {
        return failure("only a function from OrcRuntime::define may visit roots");
    }
    spk_root_visitor visitor{};
    visitor.struct_size = sizeof visitor;
    visitor.context = &visit;
    visitor.visit = [](void *context, void *address, uint8_t type) {
        (*static_cast<decltype(visit) *>(context))(address, type);
    };
    spk_error error;
    return spk_walk_roots(state->walker.get(), &top, &visitor, &error) == SPK_OK
               ? llvm::Error::success()
               : failure(error.message);
}

std::vector<spk_trace_entry> OrcThread::trace() {
    spk_stack_top top;
    if (!State::find_top(state->innermost, top)) {
        return {{0, 0, 0, SPK_TRACE_UNKNOWN, 0}};
    }
    std::vector<spk_trace_entry> entries;
    size_t count = 0;
    while (count == entries.size()) {
        entries.resize(2 * count + 32);
        spk_walk_trace(state->walker.get(), &top, entries.data(), entries.size(), &count, nullptr);
    }
    entries.resize(count);
    return entries;
}

size_t OrcThread::sample(const void *context, spk_trace_entry *out, size_t capacity) {
    const greg_t *registers = static_cast<const ucontext_t *>(context)->uc_mcontext.gregs;
    auto value_of = [registers](int reg) { return static_cast<uintptr_t>(registers[reg]); };
    const Activation *activation = state->innermost;
    return spk_walk_sample(state->sampler.get(), value_of(REG_RIP), value_of(REG_RSP),
                           value_of(REG_RBP),
                           activation ? activation->stack_end : value_of(REG_RSP), out, capacity);
}

} // namespace scopepack
