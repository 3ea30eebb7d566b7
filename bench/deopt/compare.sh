#!/usr/bin/env bash
# Compares spk_open with spk_deopt_run in two checkouts, each built in its build/. Each side reads
# the blobs that it records itself. With ROUNDS of 0 it counts instructions under callgrind.
# Usage: compare.sh OLD NEW FILE [ROUNDS]     FILE is a file of units, or a *.capture.* of a JVM
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

usage="usage: compare.sh OLD NEW FILE [ROUNDS]"
checkouts=("${1:?$usage}" "${2:?$usage}")
units=${3:?$usage}
rounds=${4:-11}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The old release makes the text, so that both can read it.
if [[ $units == *.capture.* ]]; then
    "$1/build/scopepack" import hotspot "$units" -o "$work/units.spk" >/dev/null
    units=$work/units.jsonl
    "$1/build/scopepack" dump --json "$work/units.spk" >"$units"
fi
read -ra libraries <<<"$(pkg-config --libs jansson zlib libmd libelf)"
for side in 0 1; do
    checkout=${checkouts[side]}
    cc -O2 -I "$checkout/include" "$(dirname "$0")/run_sites.c" -o "$work/$side" \
        "$checkout"/build/libscopepack{-tools,}.a "${libraries[@]}"
done

# measure SIDE: nanoseconds or instructions, for a site.
measure() {
    if ((rounds > 0)); then
        "$work/$1" "$units" 10 | cut -d' ' -f1
    else
        local sites
        sites=$(valgrind --tool=callgrind --toggle-collect=run_sites --log-file="$work/log" \
            --callgrind-out-file="$work/counts" "$work/$1" "$units" 1 | cut -d' ' -f2)
        awk -v sites="$sites" '$1 == "totals:" { print $2 / sites }' "$work/counts"
    fi
}

for ((round = 0; round == 0 || round < rounds; round++)); do
    old=$(measure 0)
    new=$(measure 1)
    echo "$old $new"
done | awk '{ print $1 / $2, $1, $2 }' | sort -n |
    awk -v unit="$( ((rounds > 0)) && echo ns || echo instructions)" '{ row[NR] = $0 } END {
        split(row[int((NR + 1) / 2)], median)
        printf "%s a site: %.0f old, %.0f new; old over new: %.2f\n", unit, median[2], median[3], median[1]
    }'
