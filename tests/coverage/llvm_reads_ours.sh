#!/usr/bin/env bash
# llvm-cov and llvm-profdata, of the version given, accept what the writer emits.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
cov=llvm-cov-$1 profdata=llvm-profdata-$1
need_tool "$cov" "$profdata"
sample=$SPK_SOURCE/tests/coverage/sample

# lcov_records PROFILE PATTERN: the matching records of sign.src, on one line.
lcov_records() {
    "$cov" export -format=lcov sample.o -instr-profile "$1" "$sample/sign.src" | grep -E "$2" | xargs
}

format_version=$(($1 >= 19 ? 6 : 5))
for version in 0 $format_version; do
    expect_equal "$(write-coverage-sample "$sample" "$version" sample.o sample.profdata)" "2 clamped"
    # Line 7 is skipped, and the count of line 12 was negative.
    expect_equal "$(lcov_records sample.profdata '^DA:')" \
        "DA:1,10 DA:2,10 DA:3,3 DA:4,7 DA:5,7 DA:6,7 DA:8,10 DA:9,10 DA:10,5 DA:11,5 DA:12,0 DA:13,5 DA:14,39"
    expect_equal "$(lcov_records sample.profdata '^BRDA:')" \
        "BRDA:2,0,0,3 BRDA:2,0,1,7 BRDA:11,0,0,6 BRDA:11,0,1,0"
    expect_equal "$(lcov_records sample.profdata '^FN[FH]:')" "FNF:42 FNH:22"
done

"$cov" show sample.o -instr-profile sample.profdata --show-expansions >shown
expect_text shown '|  |    1|      3|macro MINUS = -1'

# The profiles of two runs add up.
"$profdata" merge sample.profdata sample.profdata -o twice.profdata
expect_equal "$(lcov_records twice.profdata '^BRDA:2,')" "BRDA:2,0,0,6 BRDA:2,0,1,14"
