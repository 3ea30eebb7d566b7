#!/usr/bin/env bash
# Each imported site's step and saved registers are those of its call's row in .eh_frame.
# shellcheck source=tests/stackmaps/llvm.sh
source "$SPK_SOURCE/tests/stackmaps/llvm.sh"
need_tool "llvm-dwarfdump-$llvm" "llvm-nm-$llvm" "llvm-objcopy-$llvm" ld.lld perl

# list_steps FILE: makes the file "steps".
list_steps() {
    scopepack import stackmaps "$1" -o units.spk
    print-steps <units.spk >steps
    expect_equal "$(wc -l <steps)" 10
}

compare() {
    list_steps "$1"
    "llvm-nm-$llvm" "$1" >symbols
    "llvm-dwarfdump-$llvm" --eh-frame "$1" >table
    perl "$SPK_SOURCE/tests/stackmaps/expected_steps.pl" symbols table steps | diff - steps ||
        fail "$1 for $architecture, $option"
    expect_equal "$(grep unknown steps | cut -d' ' -f1)" no_table
}

for architecture in x86_64 aarch64 aarch64_be; do
    for option in -frame-pointer=all -code-model=large -frame-pointer=none; do
        compile frames $architecture $option
        compare frames.o
        cp steps of-object
        ld.lld frames.o -e pushes --defsym={callee,many,use,personality,__llvm_deoptimize}=pushes -o linked
        compare linked
        diff steps of-object

        # Here every function starts at 0.
        compile frames $architecture $option -function-sections
        list_steps frames.o
        diff steps of-object
    done

    if [[ $architecture == x86_64 ]]; then
        expect_equal "$(sed -n 's/^pushes.*CFA=7+\([0-9]*\).*/\1/p' steps | xargs)" "32 64"
        grep -q '^dynamic .* CFA=6+16 return=-8 6=-16$' steps || fail "$(cat steps)"
    else
        grep -q '^keeps_a_float .* 72=-16$' steps || fail "d8 is not saved: $(cat steps)"
    fi
done

# Nothing is guessed of a file with no table.
"llvm-objcopy-$llvm" --remove-section .eh_frame frames.o bare.o
list_steps bare.o
expect_equal "$(cut -d' ' -f3 steps | uniq)" unknown
