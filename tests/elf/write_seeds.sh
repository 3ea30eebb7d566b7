#!/usr/bin/env bash
# Makes the seeds in tests/fuzz/corpus/elf from tests/stackmaps/ir, with LLVM 19 and lld.
SPK_SOURCE=$(cd "$(dirname "$0")/../.." && pwd)
SPK_BUILD=$SPK_SOURCE/build
# shellcheck source=tests/stackmaps/llvm.sh
source "$SPK_SOURCE/tests/stackmaps/llvm.sh" 19
need_tool ld.lld
seeds=$SPK_SOURCE/tests/fuzz/corpus/elf

# With no padding to pages, the files stay small.
link() {
    ld.lld -z max-page-size=16 -z notext -z norelro --hash-style=sysv "$@"
}

compile frames x86_64
cp frames.o "$seeds/x86-64-object"
compile grouped x86_64
cp grouped.o again.o
ld.lld -r grouped.o again.o -o "$seeds/x86-64-merged"
compile lowered x86_64 -relocation-model=pic
link -shared -z rel lowered.o -o "$seeds/x86-64-library-rel"
compile branches x86_64 -mtriple=x86_64-linux-gnux32
cp branches.o "$seeds/x32-object"

compile lowered aarch64_be -function-sections
cp lowered.o "$seeds/aarch64-be-object"
compile frames aarch64 -relocation-model=pic
link -shared -s --eh-frame-hdr frames.o -o "$seeds/aarch64-library"

compile branches riscv64 -mattr=-relax
cp branches.o "$seeds/riscv-object"
link branches.o -e branches --defsym=callee=branches -o "$seeds/riscv-program"
chmod -x "$seeds"/*
