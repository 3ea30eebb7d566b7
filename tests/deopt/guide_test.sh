#!/bin/bash
# The C in the embedding guide compiles against the public headers.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool cc

awk '/^```/ { inside = /c$/; next } inside' "$SPK_SOURCE/docs/embedding.md" >guide.c
expect_text guide.c spk_visit_roots
expect_text guide.c spk_deopt_run
cc -std=c11 -Wall -Wextra -Werror -fsyntax-only -I "$SPK_SOURCE/include" guide.c
