#!/usr/bin/env bash
# For what clang of the given version builds, our dump equals llvm-cov's export.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
clang=clang-$1 cov=llvm-cov-$1 profdata=llvm-profdata-$1
need_tool "$clang" "clang++-$1" "$cov" "$profdata" jq

mkdir src out
for file in "$SPK_SOURCE"/tests/coverage/programs/*.in; do
    cp "$file" "src/$(basename "$file" .in)"
done
cd out
flags=(-fprofile-instr-generate -fcoverage-mapping -w)

# run PROGRAM [OPTION...]: leaves its counts in counts.profdata and counts.proftext.
run() {
    LLVM_PROFILE_FILE=counts.profraw "./$1"
    "$profdata" merge counts.profraw "${@:2}" -o counts.profdata
    "$profdata" merge counts.profraw "${@:2}" --text -o counts.proftext
}

# compare OBJECT: with both forms of the last run's counts.
compare() {
    local fields='{name, count, filenames, regions, branches}' form
    "$cov" export "$1" -instr-profile counts.profdata 2>/dev/null |
        jq -c ".data[0].functions[] | $fields" >theirs
    [[ -s theirs ]] || fail "llvm-cov found no function in $1"
    for form in proftext profdata; do
        scopepack coverage dump "$1" --counts "counts.$form" --json 2>warnings |
            jq -c ".functions[] | $fields" >ours
        diff theirs ours || fail "$1 differs, with counts.$form"
    done
}

# kinds: of all regions and branches in the last comparison.
kinds() {
    jq -sc '[.[] | (.regions + .branches)[][-1]] | unique' ours
}

"$clang" "${flags[@]}" -c ../src/main.c ../src/classify.c
"$clang" "${flags[@]}" main.o classify.o -o c-program
run c-program
compare main.o
compare c-program
expect_equal "$(kinds)" "[0,1,2,3,4]"
expect_equal "$(cat warnings)" ""
expect_failure 1 "raw profile" scopepack coverage dump c-program --counts counts.profraw

# Other ways to build the same functions, so the counts still fit.
"$clang" "${flags[@]}" -fPIC -shared "$scratch/src/classify.c" -o library.so
compare library.so
"$clang" "${flags[@]}" --target=powerpc-linux-gnu -c ../src/classify.c -o big-endian-32-bit.o
compare big-endian-32-bit.o
(cd ../src && "$clang" "${flags[@]}" -fcoverage-compilation-dir=. -c classify.c -o ../out/relative.o)
compare relative.o

"clang++-$1" "${flags[@]}" -mllvm -enable-value-profiling -c ../src/main.cpp ../src/shapes.cpp
for objects in "main.o shapes.o" "shapes.o main.o"; do
    # shellcheck disable=SC2086 # two words
    "clang++-$1" "${flags[@]}" $objects -o cxx-program
    run cxx-program
    compare cxx-program
    expect_equal "$(jq -sc '[.[] | select(.name | test("used_by")) | .count] | sort' ours)" "[0,3,3]"
done
expect_text counts.proftext "Num Value Kinds"
compare main.o
expect_text warnings "used_by_shapesi is left out"

if (($1 >= 19)); then
    "$clang" "${flags[@]}" -mllvm -profile-correlate=binary ../src/main.c ../src/classify.c -o correlated
    run correlated --binary-file=correlated
    compare correlated
    "$clang" "${flags[@]}" -g -mllvm -profile-correlate=debug-info -c -xc - -o no-names.o <<<"int f(void) {}"
    expect_failure 1 "-profile-correlate=debug-info" scopepack coverage dump no-names.o

    "$clang" "${flags[@]}" -fcoverage-mcdc ../src/main.c ../src/classify.c -o mcdc-program
    run mcdc-program
    compare mcdc-program
    expect_equal "$(kinds)" "[0,1,2,3,4,6]"
    expect_text counts.proftext "Bitmap"
    scopepack coverage dump mcdc-program >listing
    expect_text listing "decision  25:9-25:19"
fi
