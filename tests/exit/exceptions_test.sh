#!/usr/bin/env bash
# Runs exceptions.cpp against the core as this build made it, since the flags decide whether it has
# unwind tables. The argument is the library.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
need_tool c++

c++ -std=c++11 -Wall -Wextra -Werror -I "$SPK_SOURCE/include" \
    "$SPK_SOURCE/tests/exit/exceptions.cpp" "$@" -o exceptions
./exceptions >got
diff - got <<'END'
caught 0: made 1, released 1
run 0: made 3, released 1
caught 0: made 4, released 4
exit 0: made 6, released 6
END
