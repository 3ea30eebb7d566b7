#!/usr/bin/env bash
# The benchmark's own checks pass, can fail, and it reports every figure. No time is judged here.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool jq

expect_results() {
    jq -e "$1" results.json >/dev/null || fail "not true of the results: $1"
}

# Some units of each workload, and the kinds of value that those lack.
for path in "$SPK_SOURCE"/bench/corpus/*.jsonl.gz; do
    zcat "$path" | awk 'NR % 25 == 0' >"$(basename "$path" .gz)"
done
cp "$SPK_SOURCE"/tests/hotspot/golden/*.capture.jsonl .

scopepack-bench --json --check ./*.capture.jsonl v8-tsc.jsonl >results.json
expect_results '.workloads | all(.density > 1 and .record == null)'
expect_results '.workloads[:-1] | all(.units_reproduced > 0 and .units_reproduced == .units_without_nodes)'

# The blobs are those that the program makes.
scopepack import hotspot h2-17.capture.jsonl -o h2.spk
expect_equal "$(jq -c '.workloads[] | select(.name == "h2-17") | [.sites, .native_bytes, .blob_bytes]' results.json)" \
    "$(scopepack stats h2.spk --json | jq -c '[.sites, .native_bytes, .blob_bytes]')"

scopepack-bench --json --rounds 3 --scale=10000 --svg chart.svg h2-17.capture.jsonl >results.json
for key in record record_hashed {frames,chain,roots}_{cold,warm,unit_first}; do
    expect_results ".workloads[0] | .${key}_ns > 0 and .${key}_baseline_ns > 0
        and .${key}_low <= .$key and .$key <= .${key}_high"
done
expect_results '.workloads[0] | .deopt_ns > 0 and .deopt_warm_allocations == 0'
expect_results '.workloads[0] | .recorder_first_allocations > 0 and .recorder_warm_allocations == 0'
expect_results '.workloads[0] | .scopes_pr10025 > 0.6 and .scopes_pr10025 < 0.9 and .density_zstd > 1'
expect_results '.scale | .large_units[0].lookup_ns > 0 and all(.shapes[]; .blob_bytes > 0)'
expect_text chart.svg "</svg>"

expect_results '.workloads[0] | .exit > 0 and .exit_first > 0 and .exit_warm_allocations == 0'
scopepack-bench --json --rounds 1 luajit-compilers.jsonl >results.json
expect_results '.workloads[0] | .exit > 0 and .exit_first > 0 and .exit_flat_bytes > .blob_bytes
    and .exit_sites > 0 and .exit_direct_sites == .exit_sites'

scopepack-bench --only chain_warm --side baseline --rounds 1 h2-17.capture.jsonl >table.txt
grep -qE '^  chain_warm +[0-9.]+ +- +-$' table.txt || fail "$(cat table.txt)"

# Bytes that no site reaches are ones that the baseline does not write.
sed -E '1s/("scopes":"[0-9a-f]*)"/\10707070707070707"/' h2-17.capture.jsonl >altered.jsonl
expect_failure 1 "in 1 units the baseline's recorder gives other bytes" scopepack-bench --check altered.jsonl

sed -E '2s/("pcs":")../\1/' h2-17.capture.jsonl >damaged.jsonl
expect_failure 1 "damaged.jsonl: line 2" scopepack-bench damaged.jsonl
expect_failure 2 "unknown measure" scopepack-bench --only nothing h2-17.capture.jsonl
