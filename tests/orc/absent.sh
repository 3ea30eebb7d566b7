#!/usr/bin/env bash
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
[[ ${CI:-} != true ]] || fail "the ORC plugin was not built"
skip "the ORC plugin was not built: it needs a C++ compiler and llvm-19-dev"
