#!/usr/bin/env bash
# Each VERSION.tar.gz holds that release's headers, README and tinyvm. Its programs run on today's
# shared libraries, whether they are compiled with its headers or with today's.
# shellcheck source=tests/install/example.sh
source "$SPK_SOURCE/tests/install/example.sh"
need_tool cc tar

link=(-L"$SPK_BUILD" "-Wl,-rpath,$SPK_BUILD" -lscopepack-tools -lscopepack)
for release in "$SPK_SOURCE"/tests/released/*.tar.gz; do
    mkdir old
    tar -xzf "$release" -C old
    extract_example old/README.md
    for headers in old/include "$SPK_SOURCE/include"; do
        cc -I"$headers" example.c "${link[@]}" -o example
        expect_example ./example
        [[ $(uname -m) == x86_64 ]] || continue
        cc -D_GNU_SOURCE -I"$headers" old/examples/tinyvm/*.c -lscopepack-stubs "${link[@]}" \
            -o old-tinyvm
        [[ $(needed_libraries old-tinyvm) == *libscopepack* ]] || fail "it was linked statically"
        expect_equal "$(./old-tinyvm old/examples/tinyvm/sample.tiny | tail -n 1)" 6000000005
        ./old-tinyvm --stress 1 100 >stress.json
        expect_text stress.json '"mismatches": 0'
    done
    rm -r old
done
