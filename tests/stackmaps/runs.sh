#!/usr/bin/env bash
# Code from llc runs, stops at a safepoint, gives its values to spk_deopt and has its object moved.
# shellcheck source=tests/stackmaps/llvm.sh
source "$SPK_SOURCE/tests/stackmaps/llvm.sh"
need_tool ld objcopy
[[ $(uname -m) == x86_64 ]] || skip "the safepoint's stub is written for x86-64"

# run WHERE_THINGS_ARE LLC_OPTION...
run() {
    compile runs x86_64 -relocation-model=pic "${@:2}"
    objcopy --rename-section .llvm_stackmaps=llvm_stackmaps,alloc,load,contents,data runs.o
    ld -shared runs.o -o runs.so
    run-safepoint ./runs.so >places
    expect_equal "$(cat places)" "$1"
}

run "values in slots, derived root in a slot"
run "values in registers slots, derived root in a slot" -use-registers-for-deopt-values
run "values in slots, derived root in a register" -max-registers-for-gc-values=4 \
    -fixup-allow-gcptr-in-csr
