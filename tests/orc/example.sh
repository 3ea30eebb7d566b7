#!/usr/bin/env bash
# The example prints what docs/orc.md shows. With the argument "installed", it is first built
# outside the checkout, by find_package.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"

cp -r "$SPK_SOURCE/examples/orc" example
program=orc-example
if [[ ${1:-} == installed ]]; then
    cmake --install "$SPK_BUILD" --prefix "$PWD/first" >log
    mv first prefix
    cmake -S example -B built -DCMAKE_PREFIX_PATH="$PWD/prefix" >log
    cmake --build built
    program=built/orc-example
    expect_failure 1 "orc was not built, or a library" cmake -S example -B without-llvm \
        -DCMAKE_PREFIX_PATH="$PWD/prefix" -DSCOPEPACK_LLVM_CONFIG=/bin/false
fi

any_count='s/^[0-9]* samples/N samples/'
awk '/^```/ { shown = /text/; next } shown' "$SPK_SOURCE/docs/orc.md" | sed "$any_count" >expected
$program example/program.ll | sed "$any_count" | diff expected -
expect_failure 1 "missing.ll" $program missing.ll
