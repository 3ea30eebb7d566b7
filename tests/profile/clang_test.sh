# shellcheck shell=bash
# clang really applies our profiles. That llvm-profdata accepts a file proves little.
source "$SPK_SOURCE/tests/support/common.sh"
need_tool clang-14 clang-19

cat >program.c <<'C'
void often(void), seldom(void);
static void choose(int x) {
    if (x > 3)
        often();
    else
        seldom();
}
void run(int x) {
    choose(x);
}
void other(void) {
    seldom();
}
C
# The branch is known only from the inlined copy, and each count is the sum of two inputs.
cat >half.prof <<'P'
other:20:10
 1: 10
run:5000:500
 1: choose:4500
  1: 500
  2: 450
  4: 50
P

for format in text extbinary; do
    scopepack profile merge half.prof half.prof --format $format -o $format.out
    for version in 14 19; do
        clang-$version -O2 -g -Werror -fprofile-sample-use=$format.out -S -emit-llvm program.c -o ir
        expect_text ir '"function_entry_count", i64 1001}'
        expect_text ir '"function_entry_count", i64 21}'
        expect_text ir '"branch_weights", i32 901, i32 101}'
    done
done
