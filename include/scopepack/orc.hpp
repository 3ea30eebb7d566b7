/* A runtime for LLVM 19's ORC JIT: the library scopepack::orc, in C++17, for code that runs in this
 * process on x86-64 Linux. docs/orc.md is the guide.
 *
 * Each function that JITLink links becomes a unit of a code map, until its memory is freed. A
 * function can be stepped only if it has an unwind table: one that is `nounwind` needs `uwtable`.
 *
 * A lack of memory is an llvm::Error in a link or a removal. Elsewhere it is std::bad_alloc, or the
 * call's llvm::Error; a deoptimization throws it before `interpret` runs. */
#ifndef SCOPEPACK_ORC_HPP
#define SCOPEPACK_ORC_HPP

#include <atomic>
#include <functional>
#include <llvm/Support/Error.h>
#include <memory>
#include <scopepack/stackmaps.h>
#include <scopepack/stubs.h>
#include <vector>

namespace llvm::orc {
class JITDylib;
class ObjectLayer;
} // namespace llvm::orc

namespace scopepack {

/* In a trace: code that has no name, or any code if there is no `method_of`. */
constexpr uint32_t no_method = UINT32_MAX;

/* `describe` and `method_of` run on whichever threads link code, and must not throw. */
struct OrcOptions {
    /* Required: divides a statepoint's deopt values into frames, as in spk_stackmap_options. False
     * fails the link. */
    std::function<bool(const spk_stackmap_record &, spk_recorder *)> describe;

    /* Finishes the frames of a failed guard, and returns the bits of the outermost one's result.
     * The compiled frame is off the stack by then, so the collector no longer updates it: root the
     * frames' references before anything is allocated. Without it, __llvm_deoptimize is not
     * defined. */
    std::function<uint64_t(const spk_deopt_result &)> interpret;

    /* The method of a function, by its linkage name. It names code that is not at a safepoint. */
    std::function<uint32_t(llvm::StringRef)> method_of;

    /* Needed only if `describe` records references, nodes or types of the host's. */
    const spk_host *host = nullptr;       /* borrowed */
    const spk_type_info *types = nullptr; /* borrowed */
    spk_stackmap_allocas allocas = SPK_ALLOCAS_REFUSED;
};

/* What compiled code passed to a function of the runtime's. The collector updates none of it. */
struct Arguments {
    const spk_stub_frame &frame; /* for arguments in vector registers */

    /* An integer or a pointer, counting only those. Bits above its width are arbitrary. */
    uint64_t operator[](size_t index) const;
};

class OrcRuntime {
  public:
    /* Adds the plugin to a layer that uses JITLink, before any module is added. The layer owns the
     * runtime. The runtime's symbols are defined in `library`. */
    static llvm::Expected<OrcRuntime &> attach(llvm::orc::ObjectLayer &layer,
                                               llvm::orc::JITDylib &library, OrcOptions options);

    /* Defines a function for compiled code to call by the C convention. Only such a function may
     * collect, take a trace or call compiled code. Its result is in both the integer and the
     * floating-point result register. */
    llvm::Error define(llvm::StringRef name, std::function<uint64_t(Arguments)> function);

    /* For finds and for walkers of your own. Do not change it, or reclaim from it. */
    spk_code_map *code_map() const;

    struct State;

  private:
    friend class OrcThread;
    explicit OrcRuntime(State &owner) : state(owner) {
    }
    State &state;
};

/* The compiled frames of one thread. Destroy it before the JIT. Another thread may visit its roots
 * or trace it while it waits in a function of the runtime's. */
class OrcThread {
  public:
    explicit OrcThread(OrcRuntime &runtime);
    ~OrcThread();

    /* The only way into compiled code. An exception may pass through it; a longjmp must not. */
    template <class Result, class... Parameters, class... Given>
    Result call(Result (*function)(Parameters...), Given... arguments) {
        Activation activation(*this, __builtin_frame_address(0));
        return function(arguments...);
    }

    /* Visits each compiled frame's references, as spk_walk_roots does. `visit` must return. */
    llvm::Error visit_roots(llvm::function_ref<void(void *address, uint8_t type)> visit);

    /* As spk_walk_trace: innermost first, and ending with SPK_TRACE_UNKNOWN if the walk failed.
     * Each call() is an entry of SPK_TRACE_HOST. */
    std::vector<spk_trace_entry> trace();

    /* As spk_walk_sample, for a signal handler on this thread: `context` is its third argument. */
    size_t sample(const void *context, spk_trace_entry *out, size_t capacity);

    struct State;

  private:
    struct Exit;

    /* The compiled frames below one call(). */
    struct Activation {
        Activation(OrcThread &thread, void *host_frame);
        ~Activation();

        State &thread;
        State *interrupted; /* what ran on this thread before, which may be of another JIT */
        Activation *outer;
        uintptr_t stack_end;
        std::atomic<const Exit *> exit; /* null while compiled code runs */
    };

    std::unique_ptr<State> state;
};

} // namespace scopepack

#endif
