#!/usr/bin/env bash
# The core builds for speed and for size, and gives the same bytes in both. With --gc-sections, a
# program that only records, or only reads roots, holds none of the other parts' functions.
# The whole keeps within its limits.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool cmake cc nm size

functions_of() {
    nm --defined-only "$@" | awk '$2 ~ /^[Tt]$/ && $3 ~ /^spki?_/ { sub(/\..*/, "", $3); print $3 }' |
        sort -u
}

# expect_only PROGRAM FOLDERS NAMES: it has no function from another folder of src/core, and none
# whose name matches. The library has some of both, or this would show nothing.
expect_only() {
    local objects
    mapfile -t objects < <(find core -path '*/src/core/*' -name '*.o' | grep -vE "/src/core/($2)/")
    functions_of "${objects[@]}" >foreign
    functions_of core/libscopepack.a | grep -E "$3" >>foreign
    ./"$1" || fail "the $1 gives a wrong result"
    expect_equal "$(functions_of "$1" | grep -xFf foreign | xargs)" ""
}

link() {
    cc -I "$SPK_SOURCE/include" "$SPK_SOURCE/tests/core/pays_for_its_calls.c" "$@" \
        core/libscopepack.a -Wl,--gc-sections
}

# expect_at_most BYTES: the limits are for the compiler that docs/building.md names.
expect_at_most() {
    local bytes
    bytes=$(size -A core/libscopepack.so | awk '/^\.(text|rodata) / { sum += $2 } END { print sum }')
    if [[ $(cc --version) == *"(Debian 12.2."* && $(cc -dumpmachine) == x86_64-* ]]; then
        ((bytes <= $1)) || fail "the core has $bytes bytes, and may have $1"
    else
        echo "skipped: the limit on size, since this is not Debian's gcc 12.2 for x86-64"
    fi
}

declare -A most_bytes=([OFF]=120000 [ON]=80000)
verifying='^spk_verify|^spki_check_(pcs|rows|column|dictionary|groups|list|maps)'
for small in OFF ON; do
    {
        cmake -S "$SPK_SOURCE" -B core -DSCOPEPACK_SMALL=$small -DSCOPEPACK_WERROR=ON \
            -DSCOPEPACK_{TOOLS,INSTALL}=OFF -DSCOPEPACK_PORTABLE_TESTS=ON &&
            cmake --build core --target same-bytes scopepack-shared --parallel 2
    } >log 2>&1 || fail "$(cat log)"
    expect_equal "$(core/same-bytes)" "$(same-bytes)"
    expect_at_most "${most_bytes[$small]}"

    link -DRECORDER -o recorder
    expect_only recorder 'base|stream|model|format|record' \
        "$verifying|^spk_(open|read_|find_)|^spki_(get_entry|read_)"
    # Built for size, one function both writes and reads a header, and brings spki_put_wide along.
    link -o collector
    expect_only collector 'base|stream|model|format' \
        "$verifying|^spki_(plan|put_[^w]|write|pack|allocate)|^spk_(stream|read_(frames|chain|values|node))"
done
