#!/usr/bin/env bash
# What dump, lookup, stats and verify print, and how the program answers wrong usage.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool jq

cat "$SPK_SOURCE/tests/cases/cart.jsonl" - >units.jsonl <<'EOF'
{"name":"twin","sites":[{},{"pc":7,"flags":2},{"pc":7,"flags":1},{"pc":9}]}
{"name":"twin","sites":[]}
{"name":"404","methods":{"0":"\u001b[2J\nsite"},"sites":[{"frames":[{"method":0,"position":0}]}]}
EOF
scopepack pack units.jsonl -o units.spk

scopepack lookup units.spk Cart.total 0x128 | sed 2d | diff - <(
    cat <<'EOF'
unit 0: Cart.total
  site 0: pc 296 (0x128), flags 0x1
    at Item.price (position 4, inlined)
        locals  0: node 0
        stack   0: i64 -1
    at Cart.total (position 14)
        locals  0: ref [base+0], dead, 2: i32 r3
        locked  node 0, lock word [base+16], eliminated
    node 0      object, 0: ref literal 5, 1: f64 r17
    roots       ref [base+0], ref [base+8] derived from ref [base+0]
EOF
)

expect_equal "$(scopepack lookup --json units.spk 1 7)" '{"pc":7,"flags":2}
{"pc":7,"flags":1}'
expect_failure 1 "no site at pc 8; the one before is at 7; the one after is at 9" scopepack lookup units.spk 1 8
expect_equal "$(scopepack lookup --json units.spk 1 --site 0)" '{}'
expect_equal "$(scopepack lookup --json units.spk 1 --site 2)" '{"pc":7,"flags":1}'
expect_failure 1 "unit 1 has no site 4: it has 4" scopepack lookup units.spk 1 --site 4
expect_failure 2 "not both" scopepack lookup units.spk 1 7 --site 0
expect_failure 0 "unit 2 has no site at pc 7" scopepack lookup units.spk twin 7
expect_failure 1 "no unit is named 'twi'" scopepack lookup units.spk twi 7
expect_failure 1 "there is no unit 4" scopepack dump units.spk --unit 4
expect_equal "$(scopepack dump units.spk --unit 2 --json)" '{"name":"twin","sites":[]}'

# A number that is no unit's may be a name; and a name cannot drive the terminal.
scopepack dump units.spk --unit 404 >listing
expect_text listing 'at \x1b[2J\x0asite (position 0)'
printf '{"sites":[],"\\u001b":1}' >escape.jsonl
expect_failure 1 'unknown key "\x1b"' scopepack pack escape.jsonl -o out.spk

scopepack stats units.spk --json | jq -e --argjson size "$(wc -c <units.spk)" '
    .units == 4 and .sites == 6 and .native_units == 1 and .native_bytes == 200 and
    .file_bytes == $size and (.section_bits | add) == 8 * .blob_bytes'
scopepack stats units.spk >table
expect_text table "for the 1 of 4 units that give it"
expect_text table "x smaller"

expect_equal "$(scopepack verify units.spk)" "ok: 4 units, 6 sites"
LC_ALL=C sed 's/Item.price/Item.prize/' units.spk >damaged.spk
for command in verify dump stats; do
    expect_failure 1 "damaged.spk: unit 0 is damaged" scopepack "$command" damaged.spk
    expect_failure 1 "not a scopepack archive" scopepack "$command" units.jsonl
    expect_failure 1 "cut short" scopepack "$command" <(head -c 100 units.spk)
    expect_failure 1 "absent.spk: No such file" scopepack "$command" absent.spk
done
expect_failure 1 "--unit reaches the later ones" scopepack dump damaged.spk
expect_equal "$(scopepack dump damaged.spk --unit 2 --json)" '{"name":"twin","sites":[]}'
expect_equal "$(scopepack lookup damaged.spk 1 9 --json)" '{"pc":9}'

[[ $(scopepack --version) =~ ^scopepack\ [0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "--version"
scopepack --help | sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p' >commands
expect_text commands lookup
while read -ra words; do
    scopepack "${words[@]}" --help >help
    expect_text help "Usage: scopepack ${words[*]} "
    [[ $(sed -n 3p help) == [[:upper:]]* ]] || fail "${words[*]}: its summary starts in lower case"
    expect_failure 2 "unknown option '--nonsense'" scopepack "${words[@]}" --nonsense
done <commands
expect_failure 2 "Usage:" scopepack
expect_failure 2 "unknown command 'unpack'" scopepack unpack
expect_failure 2 "--output is required" scopepack pack units.jsonl
expect_failure 2 "'-o' needs a value" scopepack pack units.jsonl -o
expect_failure 2 "too few arguments" scopepack lookup units.spk 0
expect_failure 2 "unexpected argument 'more'" scopepack verify units.spk more
expect_failure 2 "is not a pc" scopepack lookup units.spk 0 4294967296
expect_failure 2 "is not a pc" scopepack lookup units.spk 0 12x
