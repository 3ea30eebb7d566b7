#!/usr/bin/env bash
# `scopepack import hotspot`, on the captures that each release's agent wrote.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool jq

canonical() {
    jq -cS 'del(.tier) | (.sites[] | select(.roots) | .roots) |= sort'
}

expect_units() {
    scopepack dump out.spk --json | canonical | cmp - <(canonical <"${1%.capture.jsonl}.units.jsonl")
}

for golden in "$SPK_SOURCE"/tests/hotspot/golden/*.capture.jsonl; do
    scopepack import hotspot "$golden" -o out.spk
    expect_units "$golden"
done

native=$(jq -s 'map(.pcs + .scopes + .oop_maps | length / 2) | add' "$golden")
expect_equal "$(scopepack stats out.spk --json | jq .native_bytes)" "$native"

# As an editor on Windows saves it, gzipped, on standard input.
{
    printf '\xef\xbb\xbf'
    sed 's/$/\r\n\r/' "$golden"
} | gzip | scopepack import hotspot - -o out.spk
expect_units "$golden"

lines=$(wc -l <"$golden")
head -c -100 "$golden" >killed.jsonl
scopepack import hotspot killed.jsonl -o out.spk 2>warning.txt
expect_text warning.txt "killed.jsonl: line $lines: warning: the last line is cut off"
expect_equal "$(scopepack stats out.spk --json | jq .units)" $((lines - 1))

cp out.spk before.spk
sed -E '3s/("scopes":"ff..)[0-9a-f]*/\1/' "$golden" >damaged.jsonl
expect_failure 1 'damaged.jsonl: line 3: "scopes"' scopepack import hotspot damaged.jsonl -o out.spk
cmp out.spk before.spk
expect_failure 1 "a file of units is for pack" \
    scopepack import hotspot "${golden%.capture.jsonl}.units.jsonl" -o new.spk
[[ ! -e new.spk ]] || fail "a failed import left a file"
expect_failure 2 "Usage" scopepack import hotspot "$golden"
