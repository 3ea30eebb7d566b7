# shellcheck shell=bash
# For this folder's scripts, whose first argument is a version of LLVM.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"
llvm=$1
need_tool "opt-$llvm" "llc-$llvm" jq

# compile NAME ARCHITECTURE [LLC_OPTION...]: makes NAME.o from ir/NAME.ll.
compile() {
    "opt-$llvm" -passes=rewrite-statepoints-for-gc "$SPK_SOURCE/tests/stackmaps/ir/$1.ll" |
        "llc-$llvm" -O2 -mtriple="$2-linux-gnu" -filetype=obj "${@:3}" -o "$1.o"
}

# import FILE [OPTION...]: makes units.spk, and its text form units.jsonl.
import() {
    scopepack import stackmaps "$@" -o units.spk
    scopepack dump units.spk --json >units.jsonl
}

# expect_unit NAME FILTER WANTED: what jq's filter gives for that unit of the last import.
expect_unit() {
    expect_equal "$(jq -c --arg name "$1" "select(.name == \$name) | $2" units.jsonl)" "$3"
}
