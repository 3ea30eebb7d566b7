#!/usr/bin/env bash
# Real workloads come back equal, and are several times smaller than in their VM.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool jq perl

round_trip() {
    scopepack pack "$1" -o units.spk
    scopepack verify units.spk
    scopepack dump units.spk --json | sort_roots | cmp - <(gzip -dc "$1" | sort_roots)
}

if [[ ${1:-} == outside ]]; then
    need_shared corpus
    for workload in "$SPK_SHARED"/corpus/*.jsonl.gz; do
        [[ $workload == *.capture.jsonl.gz ]] || round_trip "$workload"
    done
else
    round_trip "$SPK_SOURCE/bench/corpus/v8-tsc.jsonl.gz"
    scopepack stats units.spk --json | jq -e '.native_bytes >= 3 * .blob_bytes'
fi
