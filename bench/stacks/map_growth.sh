#!/usr/bin/env bash
# The code map's bytes for each unit and instructions for each call, at two sizes. Needs valgrind.
# Usage: bench/stacks/map_growth.sh BUILD_FOLDER
set -euo pipefail
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cc -O2 -I "$here/../../include" "$here/map_growth.c" "$1/libscopepack.a" -o "$scratch/map-growth"

printf '%-8s %9s %7s %7s %7s %7s\n' order units bytes add find remove
for order in rising falling random; do
    for count in 10000 1000000; do
        bytes=$(valgrind --quiet --tool=callgrind --callgrind-out-file="$scratch/counts" \
            "$scratch/map-growth" "$count" "$order")
        callgrind_annotate --inclusive=yes --threshold=100 --auto=no "$scratch/counts" | tr -d , |
            awk -v order="$order" -v count="$count" -v bytes="$bytes" '
                match($0, /:spk_code_map_[a-z]+/) { each[substr($0, RSTART + 14, RLENGTH - 14)] = $1 / count }
                END { printf "%-8s %9d %7.1f %7d %7d %7d\n", order, count, bytes, each["add"],
                             each["find"], each["remove"] + each["reclaim"] }'
    done
done
