#!/usr/bin/env bash
# The two faults that spk_verify leaves are found by verify and dump, and all that dumps packs again.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool jq

write-mutants >mutants.spk
expect_failure 1 "the site has no node" scopepack verify mutants.spk
expect_failure 1 "needs a cycle" scopepack verify mutants.spk
expect_failure 1 "mutants.spk: unit " scopepack dump mutants.spk
scopepack verify mutants.spk 2>faults || true

for ((unit = $(scopepack stats mutants.spk --json | jq .units); unit-- > 0; )); do
    scopepack dump mutants.spk --json --unit "$unit" >>sound.jsonl 2>>refusals || true
done
diff <(sort refusals) <(grep -v 'units failed' faults | sort)
[[ -s sound.jsonl ]] || fail "no unit could be dumped"
scopepack pack sound.jsonl -o - | scopepack verify -
