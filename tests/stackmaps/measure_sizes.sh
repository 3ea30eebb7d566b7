#!/usr/bin/env bash
# Compares LLVM's stack map section with our blobs, on this project's own core. Each direct call
# becomes a statepoint whose deopt values are the function's arguments and the last 8 values that
# its block has loaded. Usage, from the project's root: tests/stackmaps/measure_sizes.sh build
set -euo pipefail
scopepack=$1/scopepack
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

add_bundles() {
    awk '
    /^define / {
        arguments = ""; loads = 0
        list = $0; sub(/^[^@]*@[^(]*\(/, "", list); gsub(/range\([^)]*\)/, "", list)
        count = split(list, parameters, ", ")
        for (i = 1; i <= count; i++)
            if (match(parameters[i], /%[0-9]+/))
                arguments = arguments ", " substr(parameters[i], 1, index(parameters[i], " ")) \
                    substr(parameters[i], RSTART, RLENGTH)
        sub(/ \{$/, " gc \"statepoint-example\" {")
    }
    /^[0-9]+:/ { loads = 0 }
    $3 == "load" && $4 ~ /^(ptr|i8|i16|i32|i64),$/ { loaded[++loads] = substr($4, 1, length($4) - 1) " " $1 }
    / call [^{]*@/ && !/@llvm\.|\.\.\.\)|byval|sret/ {
        values = arguments
        for (i = loads > 8 ? loads - 7 : 1; i <= loads; i++) values = values ", " loaded[i]
        sub(/, !.*/, ""); sub(/tail call/, "call")
        $0 = $0 " [ \"deopt\"(" substr(values, 3) ") ]"
    }
    { print }'
}

for source in src/core/*/*.c; do
    clang-19 -O2 -S -emit-llvm -Iinclude -Isrc/core "$source" -o - | add_bundles |
        llc-19 -O2 -filetype=obj -o "$scratch/${source//\//-}.o"
done
ld -r "$scratch"/*.o -o "$scratch/all"
"$scopepack" import stackmaps "$scratch/all" -o "$scratch/all.spk"
"$scopepack" stats "$scratch/all.spk"
