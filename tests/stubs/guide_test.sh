#!/usr/bin/env bash
# The C in the guide to walking compiles against the public headers.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool cc

awk '/^```/ { inside = /c$/; next } inside' "$SPK_SOURCE/docs/walking.md" >guide.c
expect_text guide.c spk_walk_roots
cc -std=c11 -Wall -Wextra -Werror -c -I "$SPK_SOURCE/include" guide.c
