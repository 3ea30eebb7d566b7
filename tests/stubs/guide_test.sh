#!/usr/bin/env bash
# The C in the guide to walking deoptimizes a frame, and its collector finds the callers' roots.
# The arguments are the libraries.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool cc

awk '/^```/ { inside = /c$/; next } inside' "$SPK_SOURCE/docs/walking.md" >guide.c
cc -std=c11 -Wall -Wextra -Werror -I "$SPK_SOURCE/include" guide.c "$@" -o guide
# The interpreter's 7, middle's 20, and outer's roots 5 and 6, each moved by 1,000.
./guide >got
diff - got <<<2038
