#!/usr/bin/env bash
# Edge cases come back equal, however they were saved, and bad files are refused.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool jq
cases=$SPK_SOURCE/tests/cases

# Key order is free, and roots are a set.
normalize() {
    jq -cS '.sites[] |= if has("roots") then .roots |= sort else . end'
}

scopepack pack "$cases/edge.jsonl" -o edge.spk
scopepack dump edge.spk --json >dumped.jsonl
diff <(normalize <"$cases/edge.jsonl") <(normalize <dumped.jsonl)

scopepack pack dumped.jsonl -o - | scopepack dump - --json | cmp - dumped.jsonl
gzip <"$cases/edge.jsonl" | scopepack pack - -o - | cmp - edge.spk
{
    printf '\xef\xbb\xbf'
    sed 's/$/\r\n\r/' "$cases/edge.jsonl" | head -c -4
} | scopepack pack - -o - | cmp - edge.spk

scopepack pack /dev/null -o empty.spk
expect_equal "$(scopepack dump empty.spk --json)" ""
expect_equal "$(scopepack verify empty.spk)" "ok: 0 units, 0 sites"

declare -A causes=(
    [constant-as-a-root]=root
    [cut-short]="bad JSON"
    [cycle-without-an-object]=cycle
    [misspelled-key]='unknown key "local"'
    [no-such-node]=node
    [object-without-a-class]=class
    [pc-too-large]="4294967296 is out of range"
    [unknown-type]='unknown type "int"'
)
mkdir out
for bad in "$cases"/bad/*.jsonl; do
    cp "$bad" bad.jsonl
    expect_failure 1 "bad.jsonl: line 2: " scopepack pack bad.jsonl -o out/bad.spk
    expect_failure 1 "${causes[$(basename "$bad" .jsonl)]}" scopepack pack bad.jsonl -o out/bad.spk
    expect_equal "$(ls -A out)" ""
done

gzip <"$cases/edge.jsonl" | head -c -1 >cut.gz
expect_failure 1 "cut short" scopepack pack cut.gz -o out/bad.spk
