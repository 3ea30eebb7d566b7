#!/usr/bin/env bash
# Times `scopepack profile merge` against llvm-profdata-19 on a generated text profile, and on one
# of a tenth of its size. The runs are interleaved, and their outputs must be equal.
# Usage: merge.sh SCOPEPACK [BYTES [ROUNDS]]
set -euo pipefail
export LC_ALL=C

scopepack=${1:?usage: merge.sh SCOPEPACK [BYTES [ROUNDS]]}
bytes=${2:-50000000}
rounds=${3:-5}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

generate() {
    awk -v bytes="$1" -f "$(dirname "$0")/generate.awk"
}

# measure LABEL COMMAND...: appends "SECONDS MIB" to the label's log, and keeps the output.
measure() {
    local label=$1 start end
    shift
    rm -f "$work/$label.out"
    start=$EPOCHREALTIME
    command time -f %M -o "$work/kib" "$@" -o - >"$work/$label.out"
    end=$EPOCHREALTIME
    awk -v start="$start" -v end="$end" '{ print end - start, $1 / 1024 }' "$work/kib" \
        >>"$work/$label.log"
}

# spread LABEL COLUMN: the median, the least and the most.
spread() {
    cut -d ' ' -f "$2" "$work/$1.log" | sort -g |
        awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)], all[1], all[NR] }'
}

# ratio LABEL LABEL COLUMN
ratio() {
    echo "$(spread "$1" "$3") $(spread "$2" "$3")" | awk '{ printf "%.2f", $1 / $4 }'
}

generate "$bytes" >"$work/whole.prof"
generate $((bytes / 10)) >"$work/tenth.prof"
for ((round = 0; round < rounds; round++)); do
    measure llvm llvm-profdata-19 merge --sample --text "$work/whole.prof"
    measure scopepack "$scopepack" profile merge "$work/whole.prof"
    measure scopepack-tenth "$scopepack" profile merge "$work/tenth.prof"
    cmp "$work/llvm.out" "$work/scopepack.out"
done

echo "$(wc -c <"$work/whole.prof") bytes, $(grep -c '^[^ ]' "$work/whole.prof") functions," \
    "median of $rounds"
for label in llvm scopepack scopepack-tenth; do
    echo "$label $(spread "$label" 1) $(spread "$label" 2)" |
        awk '{ printf "%-16s %6.3f s (%.3f to %.3f) %7.1f MiB\n", $1, $2, $3, $4, $5 }'
done
echo "llvm's time over ours:       $(ratio llvm scopepack 1)"
echo "our memory over llvm's:      $(ratio scopepack llvm 2)"
echo "our time over the tenth's:   $(ratio scopepack scopepack-tenth 1)"
echo "our memory over the tenth's: $(ratio scopepack scopepack-tenth 2)"
