#!/usr/bin/env bash
# list, and lookup by a name or by an address.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"

# unit NAME ADDRESS POSITION KEYS: 32 bytes of code, with sites at 8 and at its very end.
unit() {
    echo '{"name":"'"$1"'","code_size":32,"code_address":'"$2$4"',"sites":[' \
        '{"pc":8,"frames":[{"method":1,"position":'"$3"'}]},{"pc":32}]}'
}

{
    unit a/B.f 4096 11 ',"load_time":1000000000,"unload_time":2500000000'
    unit a/B.f 4096 22 ',"load_time":3000000000'
    unit a/C.g 8192 33 ''
    echo '{"sites":[]}'
} | scopepack pack - -o code.spk

expect_equal "$(scopepack list code.spk | sed -E 's/ +/ /g; s/blob [0-9]+ //')" \
    '0 tier - id - at 0x1000 from 1.000000 to 2.500000 code 32 sites 2 a/B.f
1 tier - id - at 0x1000 from 3.000000 to - code 32 sites 2 a/B.f
2 tier - id - at 0x2000 from - to - code 32 sites 2 a/C.g
3 tier - id - at - from - to - code 0 sites 0 -'
for text in a.B a/B/f B.f; do
    expect_equal "$(scopepack list code.spk "$text" | cut -c1 | paste -s)" $'0\t1'
done
expect_failure 1 "no unit has 'B.g' in its name" scopepack list code.spk B.g

positions() {
    scopepack lookup code.spk "$@" | sed -n 's/.*(position \([0-9]*\).*/\1/p' | paste -sd' '
}
expect_equal "$(positions a.B.f 8)" '11 22'
expect_equal "$(scopepack dump code.spk --unit a.B.f --json | wc -l)" 2
expect_equal "$(positions --address 0x1008)" '11 22'
expect_equal "$(positions --address 0x1008 --time 1.5)" 11
expect_equal "$(positions --address 4104 --time 3500000000)" 22
expect_equal "$(positions --address 0x0000000000001008 --time 2900000000ns)" 22
expect_equal "$(positions --address 0x2004 2>errors)" 33
expect_text errors 'unit 2 has no site at pc 4; the one after is at 8'
expect_equal "$(scopepack lookup code.spk --address 0x2020 --json)" '{"unit":2,"pc":32}'
expect_failure 1 'no unit lay at 0x1008 at that time' scopepack lookup code.spk --address 0x1008 --time 2.6
expect_failure 1 'no unit lay at 0x2021' scopepack lookup code.spk --address 0x2021
expect_failure 2 'is not an address' scopepack lookup code.spk --address main
expect_failure 2 'is not a time' scopepack lookup code.spk --address 1 --time 1.5ms
expect_failure 2 'not both' scopepack lookup code.spk 0 --address 1
expect_failure 2 'goes with --address' scopepack lookup code.spk 0 8 --time 1

LC_ALL=C sed -i 's,a/B.f,a/B.x,' code.spk
expect_equal "$(positions --address 0x2008 2>errors)" 33
expect_text errors 'left out 2 of 4 units'
expect_failure 1 'unit 1 is damaged' scopepack list code.spk
expect_equal "$(scopepack list code.spk 2>errors | cut -c1 | paste -s)" $'2\t3'

# Where a unit came from survives the archive, and shows in each view of it.
scopepack pack "$SPK_SOURCE/tests/cases/origin.jsonl" -o origin.spk
scopepack dump origin.spk --json | cmp - "$SPK_SOURCE/tests/cases/origin.jsonl"
expect_equal "$(scopepack lookup origin.spk 'a.B.f(I[[Ljava.lang.String;)V' 8 | sed 2d)" \
    'unit 0: a/B.f(I[[Ljava/lang/String;)V, tier 4, compile id 18446744073709551615
  site 0: pc 8 (0x8)
    at a/B.f (position 0, inlined) on line 7
    at a/B.f (position 3) in B.java:30'
scopepack list origin.spk 'f(I[' >listed
expect_text listed 'tier 4    id 18446744073709551615 at 0x1000'
scopepack list origin.spk Interpreter >listed
expect_text listed 'tier stub'
