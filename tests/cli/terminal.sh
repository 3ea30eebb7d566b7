#!/usr/bin/env bash
# Nothing in a file can drive the terminal, whichever command shows it.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool script

# U+202E, U+200F and U+061C; and the byte 0x9B where the format can hold it.
marks=$'a\xe2\x80\xae\xe2\x80\x8f\xd8\x9c'
spelled='a\u202e\u200f\u061c'
printf '%s\x9b:900:1\n 1: 900 %s\x9b:900\n' "$marks" "$marks" >profile
printf '{"name": "%s", "methods": {"1": "%s"}, "code_address": 4096, "code_size": 9, "sites": [%s]}\n' \
    "$marks" "$marks" '{"pc": 8, "frames": [{"method": 1, "position": 0}]}' >units
scopepack pack units -o archive
echo 1004 >samples
write-coverage-sample "/$marks" 0 sample.o sample.profdata >/dev/null

on_terminal() {
    script -qec "scopepack $1" /dev/null </dev/null >shown || true
}

while read -r command; do
    on_terminal "$command"
    expect_text shown "$spelled"
    expect_equal "$(LC_ALL=C tr -d '\r\n -~' <shown)" ""
done <<END
profile merge profile -o -
profile merge profile -o /dev/stdout
profile merge profile -o /dev/stderr >/dev/null
profile merge profile --format folded -o -
profile record archive samples -o -
profile stacks archive samples -o -
profile stacks archive samples --format svg -o -
profile show profile --lines
profile check profile
dump archive
dump archive --json
lookup archive 0 8
lookup archive --address 0x1008
list archive
coverage dump sample.o
coverage dump sample.o --json
dump $marks
END

on_terminal "profile merge profile -o -"
expect_equal "$(tr -d '\r' <shown)" "$spelled\\x9b:900:1"$'\n'" 1: 900 $spelled\\x9b:900"
scopepack profile merge profile -o - | cmp - profile

for command in "pack units -o -" "pack units -o /dev/stdout" "pack units -o /dev/stderr >/dev/null" \
    "profile merge profile --format extbinary -o /dev/stdout"; do
    on_terminal "$command"
    expect_equal "$(tr -d '\r' <shown)" "scopepack: the output is not text: give -o a file, or use a pipe"
done
