# shellcheck shell=bash
# For test scripts: source "$SPK_SOURCE/tests/support/common.sh". The script then runs in an empty
# folder of its own, with the built programs first on its PATH, and stops at the first failure.
set -euo pipefail

PATH=$SPK_BUILD:$PATH
scratch=$(mktemp -d)
trap 'cd /; rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# CI installs every tool, so there a missing one is a failure.
need_tool() {
    local tool
    for tool in "$@"; do
        if ! command -v "$tool" >/dev/null; then
            [[ ${CI:-} != true ]] || fail "$tool is not installed"
            skip "$tool is not installed"
        fi
    done
}

need_shared() {
    [[ -e $SPK_SHARED/$1 ]] || skip "the outside data ($1) is absent"
}

# expect_equal GOT WANTED
expect_equal() {
    [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# expect_text FILE TEXT
expect_text() {
    grep -qF -- "$2" "$1" || fail "expected '$2' in: $(head -c 2000 "$1")"
}

# expect_failure STATUS TEXT COMMAND...: it exits so, with TEXT on standard error.
expect_failure() {
    local wanted=$1 text=$2 status=0 errors
    shift 2
    errors=$("$@" 2>&1 >/dev/null) || status=$?
    [[ $status == "$wanted" ]] || fail "$*: exit status $status, not $wanted: $errors"
    [[ $errors == *"$text"* ]] || fail "$*: expected '$text' in: $errors"
}

# A filter for canonical units. Roots are a set, so texts compare equal only after this.
sort_roots() {
    perl -pe 's/"roots":\[\K([^}]*?)(?=\](?:\}|,"extra"))/
        join ",", sort "$1" =~ m{(\[(?:[^][]++|(?1))*\])}g/gex'
}
