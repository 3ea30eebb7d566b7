/* The host of program.ll: a heap that moves every object, and an interpreter of its guard. */
#ifndef TESTS_ORC_VM_HPP
#define TESTS_ORC_VM_HPP

#include "jit.hpp"

#include <deque>

enum Method : uint32_t { guarded = 1, inner, nine, between, dynamic, outer, hot, cold, spin };

/* As "guarded@10 in inner@21, nine, host". It ends with "unknown" where the trace does. */
std::string text_of(const spk_trace_entry *entries, size_t count);

class Vm {
  public:
    Vm();

    /* The results of `outer` for a few arguments. */
    std::vector<int64_t> run();
    std::string trace();
    spk_code code_of(const char *name);

    bool collects = false;            /* at each allocation */
    bool forgets_last_root = false;   /* a faulty collector, which the tests must notice */
    int64_t guard_limit = INT64_MAX;  /* the guard fails from this argument on */
    std::function<void()> on_observe; /* when `guarded` begins */
    std::function<void()> on_interpret;

    size_t moves = 0, deoptimizations = 0;

    Jit jit;
    scopepack::OrcThread thread{jit.runtime()};

  private:
    struct Object {
        int64_t words[4];
        Object *moved_to;
    };

    scopepack::OrcOptions options();
    Object *allocate(int64_t seed);
    void move(Object *&reference);
    uint64_t interpret(const spk_deopt_result &result);

    std::deque<Object> heap; /* never reused, so that a stale reference reads poison */
    size_t first_live = 0;
    std::vector<Object *> handles;
};

#endif
