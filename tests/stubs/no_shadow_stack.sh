#!/usr/bin/env bash
# Resuming a frame leaves a shadow stack behind, so no object of the stubs may claim to keep one.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool readelf

readelf --notes --wide "$1" >notes.txt
expect_text notes.txt "stubs.c.o"
if grep -E 'SHSTK|GCS' notes.txt; then
    fail "the stubs claim a shadow stack"
fi
