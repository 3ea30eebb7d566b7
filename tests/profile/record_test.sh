# shellcheck shell=bash
# `scopepack profile record`, on units whose addresses and times are known.
source "$SPK_SOURCE/tests/support/common.sh"

# unit NAME ADDRESS KEYS: 256 bytes of code, in which "leaf" is inlined up to pc 32.
unit() {
    local outer='{"method": 1, "position": 7}'
    echo '{"name": "'"$1"'", "methods": {"2": "leaf"}, "code_size": 256, "code_address": '"$2$3"',' \
        '"sites": [{"pc": 32, "frames": ['"$outer"', {"method": 2, "position": 1}]},' \
        '{"pc": 64, "frames": ['"$outer"']}]}'
}

{
    unit old $((0x1000)) ', "load_time": 1000000000, "unload_time": 2000000000'
    unit new $((0x1000)) ', "load_time": 3000000000'
    unit old $((0x2000)) ', "load_time": 3000000000'
    echo '{"name": "stub", "code_size": 16, "code_address": 12288, "sites": []}'
    echo '{"name": "never installed", "code_size": 65536, "sites": []}'
} | scopepack pack - -o code.spk

# Each address means the unit that lay there at the time, and both versions of "old" sum.
cat >timed <<'P'
0.5: 1010
1.0: 1010
1.5: 1030
2.5: 1010
3.5: 101f
3.5: 10ff
3.5: 1100
3.5: 2010
3.5: 3004
P
scopepack profile record code.spk timed -o out 2>errors
expect_equal "$(cat out)" '# samples in the run: 9
old:3:0
 7: 1
 7: leaf:2
  1: 2
new:2:0
 7: leaf:1
  1: 1
stub:1:0'
expect_equal "$(cat errors)" '9 samples: 6 recorded, 3 outside known code'

# show says how much of the run that is, as long as every input says.
share() {
    scopepack profile show "$@" | sed -n 2p
}
expect_equal "$(share out)" "shares are of these samples, which are 66.7% of the run's 9"
scopepack profile merge out --weighted 2,out -o thrice
expect_equal "$(share thrice out)" "shares are of these samples, which are 66.7% of the run's 36"
sed 1d out >unnoted
expect_equal "$(share out unnoted)$(share unnoted out)" ""

# With no times, a reused address is left out rather than guessed.
cut -d ' ' -f 2 timed | scopepack profile record code.spk - --format folded -o out 2>errors
expect_equal "$(cat out)" $'old;leaf 1\nstub 1'
expect_text errors 'left out 6 samples'

expect_equal "$(echo 2030 | scopepack profile record code.spk - --format folded -o -)" 'old 1'
expect_equal "$(echo 2030 | scopepack profile record code.spk - --format folded --site-before -o -)" \
    'old;leaf 1'

# Times from another clock.
echo '0.1: 2030' >early
scopepack profile record code.spk early -o out 2>errors
expect_text errors 'perf record -k mono'
expect_equal "$(scopepack profile record code.spk early --ignore-times --format folded -o -)" 'old 1'

# The instruction at a site's own pc comes after the code that the site describes.
expect_equal "$(printf '201f\n2020\n2021\n' | scopepack profile record code.spk - --format folded -o -)" \
    $'old 2\nold;leaf 1'

# Unlike events are not summed.
printf 'vm 7 4.0: 1 %s\n' 'cpu-clock:u: 2010' 'page-faults:u: 2030' 'page-faults:u: 2030' >events
expect_equal "$(scopepack profile record code.spk events --format folded -o - 2>errors)" 'old;leaf 1'
expect_text errors 'left out 2 samples of other events'
expect_equal "$(scopepack profile record code.spk events --event page-faults --format folded -o -)" 'old 2'

# An offset in a file is no address, even where a unit lies at that number.
printf 'vm 7 4.0: cpu-clock:\n\t%16s [unknown] (/memfd:code (deleted))\n\n' 2010 >offsets
expect_equal "$(scopepack profile record code.spk offsets --format folded -o - 2>errors)" ''
expect_text errors 'perf script -G'

printf '2030\nnonsense\n' >bad
expect_failure 1 'bad: line 2' scopepack profile record code.spk bad -o never
echo '{"sites": []}' | scopepack pack - -o nowhere.spk
expect_failure 1 'nowhere.spk: no unit has a code address' \
    scopepack profile record nowhere.spk timed -o never
[[ ! -e never ]] || fail "a failed command left its output"
