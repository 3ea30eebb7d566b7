/* LLVM records no types, so a value must be right under the one that `describe` gives it. */
#include "jit.hpp"

#include <criterion/criterion.h>
#include <cstring>
#include <llvm/ADT/ArrayRef.h>

Test(values, signed_constants_are_right_at_every_width) {
    enum : uint8_t { i128 = 100 };
    static spk_type_info types[256];
    types[i128] = {16, SPK_CLASS_SIGNED, 0};
    static const uint8_t chosen[] = {SPK_I8, SPK_I16, SPK_I32, SPK_I64, i128, i128, i128, i128};
    /* Small constants, two from the table, and one that LLVM spills. */
    const char *values = "i8 -5, i16 -5, i32 -5, i64 -5, i8 -5, i64 -4294967301, i64 2147483648, "
                         "i128 -5";
    __extension__ using Wide = __int128;
    const std::vector<Wide> expected{-5, -5, -5, -5, -5, -4294967301, 2147483648, -5};

    std::vector<Wide> seen;
    scopepack::OrcOptions options;
    options.types = types;
    options.describe = [](const spk_stackmap_record &record, spk_recorder *recorder) {
        spk_begin_frame(recorder, 0, 0, 0);
        for (size_t i = 0; i < std::size(chosen); i++) {
            spk_value value = spk_stackmap_value(&record, i);
            value.type = chosen[i];
            spk_add_value(recorder, value);
        }
        return true;
    };
    options.interpret = [&](const spk_deopt_result &result) {
        for (const spk_datum &local : llvm::ArrayRef(result.frames->locals, std::size(chosen))) {
            Wide &number = seen.emplace_back(static_cast<int64_t>(local.bits));
            if (local.form == SPK_DATUM_BYTES) {
                memcpy(&number, local.bytes, sizeof number);
            }
        }
        return 0;
    };
    Jit jit(options);
    jit.add(deoptimizing_ir(values));
    scopepack::OrcThread(jit.runtime()).call(jit.find("fails"), 0);
    cr_assert(seen == expected);
}
