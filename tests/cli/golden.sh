#!/usr/bin/env bash
# Archives that a release wrote still read as they did. './dev golden' adds this release's.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"

for archive in "$SPK_SOURCE"/tests/golden/*/*.spk; do
    scopepack verify "$archive"
    scopepack dump "$archive" --json | cmp - <(gzip -dc "${archive%.spk}.jsonl.gz")
done
