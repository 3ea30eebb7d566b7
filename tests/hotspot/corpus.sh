#!/usr/bin/env bash
# Each capture of the corpus imports as the units that another decoder made of it.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_shared corpus

for capture in "$SPK_SOURCE"/bench/corpus/*.capture.jsonl.gz; do
    name=$(basename "$capture" .capture.jsonl.gz)
    scopepack import hotspot "$capture" -o imported.spk
    scopepack pack "$SPK_SHARED/corpus/$name.jsonl.gz" -o expected.spk
    scopepack dump expected.spk --json >expected.jsonl
    scopepack dump imported.spk --json | sed 's/"native_size":[0-9]*,//; s/"tier":[0-9],//' | cmp - expected.jsonl
done
