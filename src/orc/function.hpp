/* What is known of a linked function, on the way from LLVM's tables to its blob. */
#ifndef SPKI_ORC_FUNCTION_HPP
#define SPKI_ORC_FUNCTION_HPP

#include "runtime.hpp"

#include <map>

namespace llvm {
class DWARFContext;
}

namespace scopepack {

/* A fact about each byte of a function. A key is the offset from which its fact holds. */
template <class Fact> struct Ranges : std::map<uint32_t, Fact> {
    Ranges() : std::map<uint32_t, Fact>{{0, Fact{}}} {
    }
    const Fact &at_byte(uint32_t pc) const {
        return std::prev(this->upper_bound(pc))->second;
    }
};

struct UnwindRow {
    spk_step step{SPK_STEP_UNKNOWN, 0, 0, 0, 0};
    std::map<uint16_t, int32_t> saved; /* offsets, by register */
};

/* Methods with their positions, outermost first. */
using Chain = std::vector<std::pair<uint32_t, int32_t>>;

struct Function {
    std::string name = "a private function";
    uint64_t size = 0;
    uint32_t method = no_method;
    Ranges<UnwindRow> rows;
    Ranges<Chain> chains;
};

using Functions = std::map<uint64_t, Function>; /* by address */

/* ---- dwarf.cpp ---- */

/* Adds each function of the table, as a private one has no symbol. */
llvm::Error read_unwind_table(llvm::StringRef section, uint64_t address, Functions &functions);

void read_positions(llvm::DWARFContext &debug_info, const OrcOptions &options,
                    Functions &functions);

/* ---- units.cpp ---- */

/* A unit that is not in the code map yet, and so owns its blob. */
struct Unit {
    spk_code code;
    std::unique_ptr<uint8_t[]> blob;
};

/* Addresses from `first` to before `second`. */
using Span = std::pair<uint64_t, uint64_t>;

/* Gives units that cover all of `code`. `stack_maps` is the relocated section, or is empty. */
llvm::Expected<std::vector<Unit>> record_units(const std::vector<Span> &code, Functions &functions,
                                               llvm::StringRef stack_maps,
                                               const OrcOptions &options);

} // namespace scopepack

#endif
