// Applies the same seeded random operations to spk_samples and to LLVM 14's FunctionSamples, and
// compares every answer.
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/ProfileData/SampleProf.h>
#include <random>
#include <scopepack/profile.h>

using llvm::sampleprof_error;
using llvm::sampleprof::FunctionSamples;
using llvm::sampleprof::LineLocation;

namespace {

const unsigned seed_count = 150, operations_per_seed = 200, max_depth = 4;
// None has a suffix such as ".part.N", which LLVM would drop in a lookup and we would keep.
const char *const names[] = {"f", "f.suffix", "g", "ns::h<int, 2>", "com.shop.Foo", "\xc3\xa9"};

unsigned seed;
std::mt19937_64 random_bits;
std::map<std::string, unsigned> cases_met;

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "seed %u, line %d: %s\n", seed, __LINE__, #condition);                 \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

struct Twins {
    spk_samples *ours;
    FunctionSamples *theirs;
};

unsigned below(size_t bound) {
    return random_bits() % bound;
}

uint64_t random_count() {
    return below(60) == 0 ? random_bits() >> below(3) : below(4);
}

const char *random_name() {
    return names[below(std::size(names))];
}

spk_location random_location() {
    return {below(20) ? below(3) : SPK_MAX_LINE_OFFSET, below(3) ? 0 : below(3)};
}

LineLocation line_location(spk_location location) {
    return {location.line, location.discriminator};
}

template <typename Item, typename Read> std::vector<Item> read_all(Read read) {
    std::vector<Item> items(read(nullptr, 0));
    CHECK(read(items.data(), items.size()) == items.size());
    return items;
}

// ---- Changes ----

void compare_results(spk_status ours, sampleprof_error theirs) {
    bool overflowed = theirs == sampleprof_error::counter_overflow;
    cases_met["overflow"] += overflowed;
    CHECK(ours == (overflowed ? SPK_ERROR_LIMIT : SPK_OK));
}

Twins descend(Twins at) {
    for (unsigned depth = below(max_depth); depth > 0; depth--) {
        spk_location location = random_location();
        const char *name = random_name();
        CHECK(spk_samples_add_callee(at.ours, location, name, &at.ours) == SPK_OK);
        at.theirs = &at.theirs->functionSamplesAt(line_location(location))[name];
        at.theirs->setName(name);
    }
    return at;
}

void merge(Twins into, Twins from) {
    uint64_t weight = below(3);
    spk_status ours = spk_samples_merge(into.ours, from.ours, weight, nullptr);
    sampleprof_error theirs = into.theirs->merge(*from.theirs, weight);
    cases_met["checksum mismatch"] += theirs == sampleprof_error::hash_mismatch;
    if (ours != SPK_ERROR_BAD_INPUT) {
        CHECK(theirs != sampleprof_error::hash_mismatch);
        compare_results(ours, theirs);
    } else { // of a mismatch and an overflow, LLVM reports the first and we the mismatch
        CHECK(theirs != sampleprof_error::success);
    }
}

void change(Twins at, Twins other_tree) {
    spk_location where = random_location();
    uint64_t count = random_count(), weight = below(2) ? 1 : random_count();
    const char *name = random_name();
    switch (below(12)) {
    case 0:
        return compare_results(spk_samples_add_head(at.ours, count, weight),
                               at.theirs->addHeadSamples(count, weight));
    case 1:
    case 2:
    case 3:
        return compare_results(
            spk_samples_add_body(at.ours, where, count, weight),
            at.theirs->addBodySamples(where.line, where.discriminator, count, weight));
    case 4:
    case 5:
        return compare_results(spk_samples_add_target(at.ours, where, name, count, weight),
                               at.theirs->addCalledTargetSamples(where.line, where.discriminator,
                                                                 name, count, weight));
    case 6: return below(4) ? void() : merge(at, descend(other_tree));
    case 7:
        spk_samples_set_checksum(at.ours, count % 3);
        return at.theirs->setFunctionHash(count % 3);
    default:
        return compare_results(spk_samples_add_total(at.ours, count, weight),
                               at.theirs->addTotalSamples(count, weight));
    }
}

// ---- Questions ----

// Tells which of ours stands for which of theirs.
using TwinMap = std::map<const FunctionSamples *, const spk_samples *>;

void compare_lines(const spk_samples *ours, const FunctionSamples &theirs) {
    auto bodies = read_all<spk_body>([&](auto... out) { return spk_samples_bodies(ours, out...); });
    CHECK(bodies.size() == theirs.getBodySamples().size());
    const spk_body *body = bodies.data();
    for (const auto &[location, record] : theirs.getBodySamples()) {
        CHECK(line_location(body->location) == location && body->count == record.getSamples());
        auto targets = read_all<spk_target>(
            [&](auto... out) { return spk_samples_targets(ours, body->location, out...); });
        CHECK(targets.size() == record.getCallTargets().size());
        const spk_target *target = targets.data();
        for (const auto &[name, count] : record.getSortedCallTargets()) {
            CHECK(name == target->name && count == target->count);
            target++;
        }
        body++;
    }
    spk_location probe = random_location();
    uint64_t count;
    auto found = theirs.findSamplesAt(probe.line, probe.discriminator);
    CHECK(spk_samples_find_body(ours, probe, &count) == bool(found));
    CHECK(found ? count == *found : spk_samples_targets(ours, probe, nullptr, 0) == 0);
    cases_met["body of 0"] += found && count == 0;
}

void compare_callee_lookups(const spk_samples *ours, const FunctionSamples &theirs,
                            TwinMap &twins) {
    spk_location probe = random_location();
    const auto *callees = theirs.findFunctionSamplesMapAt(line_location(probe));
    CHECK(spk_samples_callees(ours, &probe, nullptr, 0) == (callees ? callees->size() : 0));
    for (const char *name : {random_name(), ""}) {
        CHECK(spk_samples_find_callee(ours, probe, name) ==
              twins[theirs.findFunctionSamplesAt(line_location(probe), name, nullptr)]);
    }
    cases_met["hottest of several"] += callees && callees->size() > 1;
}

void compare_trees(const spk_samples *ours, const FunctionSamples &theirs, TwinMap &twins) {
    twins[&theirs] = ours;
    CHECK(theirs.getName() == spk_samples_name(ours));
    CHECK(theirs.getTotalSamples() == spk_samples_total(ours));
    CHECK(theirs.getHeadSamples() == spk_samples_head(ours));
    CHECK(theirs.getFunctionHash() == spk_samples_checksum(ours));
    CHECK(theirs.empty() == spk_samples_is_empty(ours));
    uint64_t entries = spk_samples_entry_count(ours); // LLVM lets this one sum wrap around
    CHECK(theirs.getEntrySamples() == entries || entries == UINT64_MAX);
    compare_lines(ours, theirs);

    auto callees = read_all<spk_samples *>(
        [&](auto... out) { return spk_samples_callees(ours, nullptr, out...); });
    size_t i = 0;
    for (const auto &[location, by_name] : theirs.getCallsiteSamples()) {
        for (const auto &named : by_name) {
            CHECK(i < callees.size());
            CHECK(line_location(spk_samples_location(callees[i])) == location);
            compare_trees(callees[i++], named.second, twins);
        }
    }
    CHECK(i == callees.size());
    compare_callee_lookups(ours, theirs, twins);
}

void compare_hot_names(Twins at) {
    uint64_t threshold = below(4);
    llvm::DenseSet<uint64_t> ours, theirs;
    at.theirs->findInlinedFunctions(theirs, {}, threshold);
    auto add = [](void *set, const char *name) {
        static_cast<decltype(ours) *>(set)->insert(spk_profile_guid(name));
    };
    spk_samples_visit_hot(at.ours, threshold, add, &ours);
    CHECK(ours == theirs);
    cases_met["hot names"] += ours.size() > 1;
}

// LLVM takes an inline stack as debug locations, and works out the line offsets itself.
void compare_stack_lookup(Twins at, TwinMap &twins, llvm::Module &module) {
    llvm::DIBuilder builder(module);
    llvm::DIFile *file = builder.createFile("a.c", ".");
    std::vector<spk_inlined_call> stack(below(max_depth));
    llvm::DILocation *innermost = nullptr;
    const char *name = "outermost";
    for (size_t i = 0; i <= stack.size(); i++) {
        unsigned first_line = 1 + below(100000), line = first_line + below(4) - 1;
        auto *function =
            builder.createFunction(file, name, name, file, first_line, nullptr, 0,
                                   llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition);
        builder.finalizeSubprogram(function);
        innermost = llvm::DILocation::get(module.getContext(), line, 0, function, innermost);
        CHECK(FunctionSamples::getOffset(innermost) == spk_profile_line_offset(line, first_line));
        name = random_name();
        if (i < stack.size()) {
            stack[i] = {{spk_profile_line_offset(line, first_line), 0}, name};
        }
    }
    const spk_samples *found = spk_samples_find_stack(at.ours, stack.data(), stack.size());
    CHECK(found == twins[at.theirs->findFunctionSamples(innermost)]);
    cases_met["deep stack found"] += found && stack.size() > 1;
}

void compare_canonical_names() {
    const char *const pieces[] = {"f", ".", "7", ".llvm.", ".part.", ".__uniq.", "part"};
    std::string name;
    for (unsigned count = below(7); count > 0; count--) {
        name += pieces[below(std::size(pieces))];
    }
    for (auto [policy, word] :
         {std::pair{SPK_KEEP_SUFFIXES, "none"}, std::pair{SPK_DROP_SELECTED_SUFFIXES, "selected"},
          std::pair{SPK_DROP_ALL_SUFFIXES, "all"}}) {
        CHECK(spk_profile_canonical_length(name.c_str(), policy) ==
              FunctionSamples::getCanonicalFnName(name, word).size());
    }
}

void run_seed(llvm::Module &module) {
    random_bits.seed(seed);
    spk_profile *profiles[2] = {spk_profile_create(nullptr), spk_profile_create(nullptr)};
    FunctionSamples theirs[2];
    Twins trees[2];
    for (int i = 0; i < 2; i++) {
        trees[i].theirs = &theirs[i];
        theirs[i].setName("outermost");
        CHECK(spk_profile_add_function(profiles[i], "outermost", &trees[i].ours) == SPK_OK);
    }
    for (unsigned operation = 1; operation <= operations_per_seed; operation++) {
        unsigned which = below(2);
        Twins tree = trees[which];
        change(descend(tree), trees[1 - which]);
        compare_canonical_names();
        if (operation % 20 == 0) {
            const char *name = random_name();
            tree.theirs->setName(name);
            CHECK(spk_samples_set_name(tree.ours, name) == SPK_OK);
            TwinMap twins;
            compare_trees(tree.ours, *tree.theirs, twins);
            compare_hot_names(tree);
            for (int i = 0; i < 10; i++) {
                compare_stack_lookup(tree, twins, module);
            }
        }
    }
    spk_profile_destroy(profiles[0]);
    spk_profile_destroy(profiles[1]);
}

} // namespace

int main() {
    FunctionSamples::HasUniqSuffix = false; // or LLVM keeps ".__uniq." under every policy
    llvm::LLVMContext context;
    llvm::Module module("test", context);
    for (seed = 0; seed < seed_count; seed++) {
        run_seed(module);
    }
    for (const auto &[name, count] : cases_met) {
        printf("%s: %u\n", name.c_str(), count);
        CHECK(count > 0);
    }
    printf("%u operations agree\n", seed_count * operations_per_seed);
}
