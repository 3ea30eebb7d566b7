/* Records each function as a unit that describes all its code.
 *
 * Beside its safepoints it has a site, with no values and no GC map, at the end of each range of
 * bytes that share a step and a position. That serves samples, and calls that are no safepoint. */
#include "function.hpp"

#include <algorithm>
#include <set>

namespace scopepack {

namespace {

class UnitRecorder {
  public:
    explicit UnitRecorder(const OrcOptions &given) : options(given) {
    }

    llvm::Error find_safepoints(llvm::StringRef section) {
        spk_stackmap_options reading{};
        reading.struct_size = sizeof reading;
        reading.allocas = options.allocas;
        reading.context = reading.unwind_context = this;
        reading.describe = describe;
        reading.unwind = unwind;
        spk_stackmaps cursor;
        spk_error error;
        if (spk_stackmaps_open(&cursor, section.data(), section.size(), &reading, &error)) {
            return failure(error.message);
        }
        for (spk_stackmap_function entry; spk_stackmaps_next(&cursor, &entry);) {
            cursors.emplace(entry.address, cursor);
        }
        return llvm::Error::success();
    }

    /* A weak function that lost to another module's has its records too, with that one's address,
     * so only those in this code count. */
    llvm::Error record_span(Span span, Functions &functions) {
        uint64_t covered = span.first;
        for (auto at = functions.lower_bound(span.first);
             at != functions.end() && at->first < span.second; ++at) {
            auto &[start, function] = *at;
            if (start < covered || function.size == 0) {
                continue; /* a label inside a function */
            }
            if (llvm::Error error = add_unknown_code({covered, start})) {
                return error;
            }
            if (llvm::Error error = add_function(start, function)) {
                return error;
            }
            covered = start + function.size;
        }
        return add_unknown_code({covered, span.second});
    }

    std::vector<Unit> units;

  private:
    static bool describe(void *context, const spk_stackmap_record *record, spk_recorder *to) {
        auto &self = *static_cast<UnitRecorder *>(context);
        self.safepoints.insert(record->pc);
        return self.options.describe(*record, to);
    }

    /* Only the step: a function with no safepoint saves registers too, so they are added apart. */
    static bool unwind(void *context, uint64_t, uint32_t pc, spk_unwind_row *row) {
        row->step = static_cast<UnitRecorder *>(context)->current->rows.at_byte(pc).step;
        return true;
    }

    /* Padding, the linker's stubs, or a private function with no unwind table. Were it left out
     * of the map, a walk would take its frame for the host's and pass over its callers. */
    llvm::Error add_unknown_code(Span span) {
        auto cursor = cursors.lower_bound(span.first);
        if (cursor != cursors.end() && cursor->first < span.second) {
            return failure(
                "a private function has safepoints and no unwind table; make it uwtable");
        }
        if (span.first < span.second) {
            auto size = static_cast<uint32_t>(span.second - span.first);
            units.push_back({{span.first, nullptr, nullptr, size, 0, no_method, 0}, nullptr});
        }
        return llvm::Error::success();
    }

    /* A unit has one list of saves. Where it does not hold, as in a prologue, there is no step. */
    void record_saves(Function &function) {
        auto fewer = [](auto &a, auto &b) { return a.second.saved.size() < b.second.saved.size(); };
        const auto &all =
            std::max_element(function.rows.begin(), function.rows.end(), fewer)->second.saved;
        for (auto [reg, offset] : all) {
            spk_add_unit_saved_register(recorder.get(), offset, reg);
        }
        for (auto &[pc, row] : function.rows) {
            row.step = row.saved == all ? row.step : UnwindRow().step;
        }
    }

    void record_ranges(const Function &function) {
        std::set<uint32_t> ends{static_cast<uint32_t>(function.size)};
        for (const auto &[pc, row] : function.rows) {
            ends.insert(pc);
        }
        for (const auto &[pc, chain] : function.chains) {
            ends.insert(pc);
        }
        /* This leaves a safepoint only its call's last byte, where no sample can fall. So its
         * frames are never blamed for the code before it. */
        for (uint32_t pc : safepoints) {
            ends.insert(pc - 1);
        }
        for (uint32_t end : ends) {
            if (end == 0 || end > function.size || safepoints.count(end)) {
                continue;
            }
            spk_site_handle site = spk_begin_site(recorder.get(), end, 0);
            for (auto [method, position] : function.chains.at_byte(end - 1)) {
                spk_begin_frame(recorder.get(), method, position, 0);
            }
            spk_end_site(recorder.get());
            spk_set_site_step(recorder.get(), site, function.rows.at_byte(end - 1).step);
        }
    }

    llvm::Error add_function(uint64_t start, Function &function) {
        auto size = static_cast<uint32_t>(function.size);
        current = &function;
        safepoints.clear();
        spk_recorder_reset(recorder.get());
        spk_set_describes(recorder.get(), SPK_DESCRIBES_ALL_CODE);
        spk_set_code_size(recorder.get(), size);
        spk_set_unit_step(recorder.get(), UnwindRow().step);
        record_saves(function);
        auto cursor = cursors.find(start);
        spk_error error;
        if (cursor != cursors.end() &&
            spk_stackmaps_record(&cursor->second, recorder.get(), &error) != SPK_OK) {
            return failure(llvm::Twine(function.name) + ": " + error.message);
        }
        record_ranges(function);
        size_t blob_size;
        if (spk_finish(recorder.get(), &blob_size) != SPK_OK) {
            return failure(llvm::Twine(function.name) + ": " +
                           spk_recorder_error(recorder.get())->message);
        }
        auto blob = std::make_unique<uint8_t[]>(blob_size);
        spk_copy_blob(recorder.get(), blob.get(), blob_size);
        units.push_back({{start, blob.get(), nullptr, size, static_cast<uint32_t>(blob_size),
                          function.method, safepoints.empty() ? SPK_CODE_NO_ROOTS : 0},
                         std::move(blob)});
        return llvm::Error::success();
    }

    const OrcOptions &options;
    Owned<spk_recorder, spk_recorder_destroy> recorder{spk_recorder_create(nullptr)};
    std::map<uint64_t, spk_stackmaps> cursors; /* each stands on the function at that address */

    const Function *current = nullptr;
    std::set<uint32_t> safepoints; /* its pcs */
};

} // namespace

llvm::Expected<std::vector<Unit>> record_units(const std::vector<Span> &code, Functions &functions,
                                               llvm::StringRef stack_maps,
                                               const OrcOptions &options) {
    UnitRecorder recorder(options);
    if (llvm::Error error = recorder.find_safepoints(stack_maps)) {
        return error;
    }
    for (Span span : code) {
        if (llvm::Error error = recorder.record_span(span, functions)) {
            return error;
        }
    }
    return std::move(recorder.units);
}

} // namespace scopepack
