/* What the plugin and the threads share. */
#ifndef SPKI_ORC_RUNTIME_HPP
#define SPKI_ORC_RUNTIME_HPP

#include <llvm/Support/ErrorHandling.h>
#include <scopepack/orc.hpp>

namespace scopepack {

template <class Object, void (*destroy)(Object *)> struct Destroyer {
    void operator()(Object *object) const {
        destroy(object);
    }
};

template <class Object, void (*destroy)(Object *)>
using Owned = std::unique_ptr<Object, Destroyer<Object, destroy>>;

inline llvm::Error failure(const llvm::Twine &cause) {
    return llvm::createStringError(llvm::inconvertibleErrorCode(), "scopepack: " + cause);
}

struct OrcRuntime::State {
    OrcOptions options;
    Owned<spk_code_map, spk_code_map_destroy> map{spk_code_map_create(nullptr)};
    OrcRuntime runtime{*this};
};

using RuntimeFunction = std::function<uint64_t(Arguments)>;

/* Where spk_enter_runtime goes on. The first finds its RuntimeFunction in the register r10. */
enum { function_register = 10 };
void enter_function(spk_stub_frame *frame);
void enter_deoptimization(spk_stub_frame *frame);

} // namespace scopepack

#endif
