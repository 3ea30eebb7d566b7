#!/usr/bin/env bash
# A relocation that the import cannot apply is refused by name, and a missing one is not read as 0.
# shellcheck source=tests/stackmaps/llvm.sh
source "$SPK_SOURCE/tests/stackmaps/llvm.sh"
need_tool ld.lld "llvm-objcopy-$llvm" "llvm-objdump-$llvm"

compile statepoints x86_64 --crel
expect_failure 1 "--crel" scopepack import stackmaps statepoints.o -o x.spk

compile lowered x86_64 -relocation-model=pic
ld.lld -shared -z notext --pack-dyn-relocs=android lowered.o -o packed.so
expect_failure 1 "Android's packed" scopepack import stackmaps packed.so -o x.spk

# On RISC-V the linker works out each record's pc.
compile branches riscv64 -mattr=-relax
expect_failure 1 "link the object" scopepack import stackmaps branches.o -o x.spk
ld.lld branches.o -e branches --defsym=callee=branches -o linked
import linked
after_calls=$("llvm-objdump-$llvm" -d linked | grep -A1 -w jalr | sed -n '/jalr/!s/^ *\([0-9a-f]*\):.*/\1/p')
start=$("llvm-objdump-$llvm" -t linked | awk '$NF == "branches" { print $1 }')
expect_unit branches '[.sites[].pc]' \
    "$(for address in $after_calls; do echo $((0x$address - 0x$start)); done | jq -sc .)"
[[ ! -e x.spk ]] || fail "a failed import left its output"

steps_of() {
    import "$1"
    print-steps <units.spk
}

# A discarded function has no steps, and its rows are given to no other.
compile grouped x86_64
compile frames x86_64
cp grouped.o again.o
ld.lld -r grouped.o again.o frames.o -o merged.o 2>warnings
steps_of merged.o >steps
expect_equal "$(grep ^0x0 steps | cut -d' ' -f3)" unknown
{ steps_of grouped.o && steps_of frames.o; } | sort >expected
grep -v ^0x0 steps | sort -u | diff expected -

# In a linked file, the code that was kept may lie just above address 0.
ld.lld grouped.o again.o -e short --defsym=callee=short -Ttext=0x40 --noinhibit-exec -o low 2>warnings
expect_equal "$(steps_of low | grep ^0x0 | cut -d' ' -f3)" unknown

"llvm-objcopy-$llvm" --remove-section .rela.llvm_stackmaps frames.o bare.o
expect_equal "$(steps_of bare.o | cut -d' ' -f1,3 | uniq)" "0x0 unknown"
