#!/usr/bin/env bash
# However objects are linked, their functions import with the same names and sites.
# shellcheck source=tests/stackmaps/llvm.sh
source "$SPK_SOURCE/tests/stackmaps/llvm.sh"
need_tool ld ld.lld objcopy
[[ $(uname -m) == x86_64 ]] || skip "ld does not link for x86-64"

objects=(statepoints.o lowered.o wide_x86.o)
for object in "${objects[@]}"; do
    compile "${object%.o}" x86_64 -relocation-model=pic
    import "$object"
    cat units.jsonl
done >expected
expect_equal "$(jq -r .name expected | xargs)" \
    "sizes constants addresses pushes dynamic plain_root vector_root local constant_root derived_root wide"

# link LINKER OPTION...: makes the file "linked". The section is read-only, yet has relocations.
link() {
    "$@" "${objects[@]}" -z notext -e sizes --defsym={callee,many,use}=sizes -o linked
}

for linker in ld ld.lld; do
    for options in "" -pie -shared "-shared -Bsymbolic" "-pie --emit-relocs" \
        "-pie -z pack-relative-relocs" "--unique=.llvm_stackmaps"; do
        [[ $linker != ld.lld ]] || options=${options/-z pack-relative-relocs/--pack-dyn-relocs=relr}
        [[ $linker != ld.lld ]] || options=${options/=.llvm_stackmaps/}
        # shellcheck disable=SC2086 # several words
        link $linker $options
        import linked
        diff expected units.jsonl || fail "$linker $options"
    done

    $linker -r "${objects[@]}" -o merged.o
    import merged.o
    diff expected units.jsonl || fail "$linker -r"

    link $linker --gc-sections
    expect_failure 1 "--gc-sections" scopepack import stackmaps linked -o x.spk
done

# Here the addends are in the fields.
link ld.lld -shared -z rel
import linked
diff expected units.jsonl

# Stripped, a library still names what it exports. The rest is named by its address.
link ld -shared -s
import linked
expect_equal "$(jq -r .name units.jsonl | sed 's/^0x[0-9a-f]*$/local/' | xargs)" "$(jq -r .name expected | xargs)"
expect_text units.jsonl '"0x'

# Each function in a section of its own, all at offset 0.
compile statepoints x86_64 -relocation-model=pic -function-sections
import statepoints.o
diff <(head -n 8 expected) units.jsonl

expect_failure 2 "statepoint or stackmap" scopepack import stackmaps lowered.o --kind other -o x.spk
expect_failure 1 "expected: not an ELF" scopepack import stackmaps expected -o x.spk
head -c 600 lowered.o >short.o
expect_failure 1 "cut short" scopepack import stackmaps short.o -o x.spk
objcopy --only-keep-debug linked debug-info
expect_failure 1 "left out" scopepack import stackmaps debug-info -o x.spk
