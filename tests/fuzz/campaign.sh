#!/usr/bin/env bash
# campaign.sh BUILD SECONDS NAME: runs one libFuzzer target from the seeds in corpus/NAME. New inputs
# and any finds stay under BUILD. FUZZ_SEED fixes the random seed.
set -euo pipefail
build=$1 seconds=$2 name=$3

mkdir -p "$build/corpus/$name"
if ! "$build/fuzz-$name" -max_total_time="$seconds" -seed="${FUZZ_SEED:-0}" -timeout=25 \
    -artifact_prefix="$build/$name-" "$build/corpus/$name" "$(dirname "$0")/corpus/$name" \
    >"$build/$name.log" 2>&1; then
    tail -n 60 "$build/$name.log"
    exit 1
fi
echo "$name: $(grep '^Done' "$build/$name.log"), nothing found"
