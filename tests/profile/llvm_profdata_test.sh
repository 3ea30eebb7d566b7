# shellcheck shell=bash
# llvm-profdata 14 and 19 read what we write, and we read each binary form that they write.
source "$SPK_SOURCE/tests/support/common.sh"
need_tool llvm-profdata-14 llvm-profdata-19

cp "$SPK_SOURCE"/tests/profile/golden/*.prof .
for seed in 1 2; do
    awk -v bytes=200000 -v seed=$seed -f "$SPK_SOURCE/bench/profile/generate.awk" >random$seed.prof
done

llvm_text() {
    llvm-profdata-19 merge --sample --text "$@" -o -
}

# Our text equals LLVM's, for these inputs.
agree_on() {
    llvm_text "$@" >wanted
    scopepack profile merge "$@" -o - | cmp - wanted
}

# The bytes of the summary, which is the first section of LLVM's extbinary files and of ours.
summary_of() {
    local offset size
    read -r offset size < <(od -An -t u8 -j 34 -N 16 "$1")
    od -An -t x1 -j "$offset" -N "$size" "$1"
}

for file in cart.prof contexts.prof probes.prof random1.prof; do
    agree_on $file
    scopepack profile merge $file --format extbinary -o ours.bin
    llvm_text ours.bin | cmp - wanted
    llvm-profdata-19 merge --sample --extbinary $file -o theirs.bin
    llvm-profdata-14 merge --sample --text theirs.bin -o wanted
    llvm-profdata-14 merge --sample --text ours.bin -o - | cmp - wanted
    expect_equal "$(summary_of ours.bin)" "$(summary_of theirs.bin)"

    for version in 14 19; do
        for flag in --use-md5=false --compress-all-sections --use-md5; do
            llvm-profdata-$version merge --sample --extbinary $flag $file -o theirs.bin
            agree_on theirs.bin
            scopepack profile merge theirs.bin --format extbinary -o ours.bin
            llvm_text ours.bin | cmp - wanted
        done
    done
done

for version in 14 19; do
    llvm-profdata-$version merge --sample --binary random2.prof -o raw.bin
    agree_on raw.bin random1.prof cart.prof
done

# A repeated function is summed, a repeated target is not, and extra indent means nothing.
printf 'f:1:1\n    1: 1 g:1 a::b:3:4 g:2\ng:5:0\n 2: 1\nf:4:2\n 1: 3 g:4\n' >odd.prof
agree_on odd.prof

# MD5 names come back from a list, or from another input, in either order.
llvm-profdata-19 merge --sample --extbinary --use-md5 cart.prof -o md5.bin
scopepack profile merge cart.prof --format folded -o - | sed 's/ [0-9]*$//' | tr ';' '\n' >names
scopepack profile merge md5.bin --names names -o - | scopepack profile merge - -o - | cmp - cart.prof
expect_failure 0 "give --names FILE, or use --format extbinary" scopepack profile merge md5.bin -o out
expect_equal "$(scopepack profile merge md5.bin --names names -o out 2>&1)" ""
expect_equal "$(scopepack profile merge cart.prof md5.bin -o out 2>&1)" ""
expect_equal "$(scopepack profile merge md5.bin --format extbinary -o out 2>&1)" ""
llvm_text cart.prof cart.prof >wanted
scopepack profile merge cart.prof md5.bin -o - | cmp - wanted
scopepack profile merge md5.bin cart.prof -o - | scopepack profile merge - -o - | cmp - wanted

# What only extbinary holds is kept.
printf 'never_sampled\nTax.rate\n' >symbols
llvm-profdata-19 merge --sample --extbinary --prof-sym-list=symbols --gen-partial-profile cart.prof \
    -o theirs.bin
scopepack profile merge cart.prof theirs.bin --format extbinary -o ours.bin
llvm-profdata-19 show --sample --show-prof-sym-list ours.bin >shown
expect_text shown never_sampled
llvm-profdata-19 show --sample --show-sec-info-only ours.bin >shown
expect_text shown '{partial}'

llvm-profdata-14 merge --sample --compbinary cart.prof -o compact.bin
expect_failure 1 'compact binary' scopepack profile merge compact.bin -o -
