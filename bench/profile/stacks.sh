#!/usr/bin/env bash
# stacks.sh PROGRAM [DISTINCT]: times `profile stacks` on 100,000 and on 1,000,000 samples of depth
# 50, which repeat DISTINCT stacks (10,000 by default; a divisor of 100,000).
set -euo pipefail
scopepack=$(realpath "$1") distinct=${2:-10000}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# 5,000 units of 4 KiB. Each has four sites, with none to three frames inlined.
awk 'BEGIN {
    for (unit = 0; unit < 5000; unit++) {
        printf "{\"code_address\":%.0f,\"code_size\":4096,\"load_time\":1,\"methods\":{", 2^44 + unit * 4096
        for (id = 0; id < 4; id++) printf "%s\"%d\":\"com/example/app/Class%d.method%d\"", id ? "," : "", id, unit, id
        printf "},\"sites\":["
        for (site = 0; site < 4; site++) {
            printf "%s{\"pc\":%d,\"frames\":[", site ? "," : "", 256 * (site + 1)
            for (id = 0; id <= site; id++) printf "%s{\"method\":%d,\"position\":%d}", id ? "," : "", id, site
            printf "]}"
        }
        print "]}"
    }
}' | "$scopepack" pack - -o code.spk

# With perf's default fields: 42 compiled frames above 8 of a library.
awk -v count="$distinct" 'BEGIN {
    srand(1)
    for (sample = 0; sample < count; sample++) {
        printf "java  4711 %5d.%06d:    1001001 cpu-clock: \n", 1 + sample / 1000, sample % 1000 * 1000
        for (depth = 0; depth < 42; depth++)
            printf "\t    1000%08x [unknown] (/tmp/perf-4711.map)\n", int(rand() * 5000) * 4096 + 256 * int(1 + rand() * 4)
        for (; depth < 50; depth++)
            printf "\t%16x JavaCalls::call_helper%d+0x2f4 (/usr/lib/jvm/lib/server/libjvm.so)\n", depth * 4096, depth
        print ""
    }
}' >block

for samples in 100000 1000000; do
    for ((done = 0; done < samples; done += distinct)); do
        cat block
    done | /usr/bin/time -o "cost-$samples" -f '%e %U %M' "$scopepack" profile stacks code.spk - -o stacks
    [[ $(awk '{ sum += $NF } END { print sum }' stacks) == "$samples" ]]
done
awk '{ printf "%s samples: %.2f s, %.2f s of user time, %d MiB\n", substr(FILENAME, 6), $1, $2, $3 / 1024
       user[NR] = $2; memory[NR] = $3 }
     END { printf "ten times the samples: %.1f times the user time, %.2f times the memory\n",
                  user[2] / user[1], memory[2] / memory[1] }' cost-100000 cost-1000000
