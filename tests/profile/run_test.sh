# shellcheck shell=bash
# `scopepack profile run` on a real JVM, and what it says when something is missing.
source "$SPK_SOURCE/tests/hotspot/jvm.sh"
need_tool perf
mkdir temporary
export TMPDIR=$PWD/temporary

expect_failure 1 'perf is not on the path' env PATH=/absent "$SPK_BUILD/scopepack" profile run -o never -- java
expect_failure 1 'jvaa: there is no such program' scopepack profile run -o never -- jvaa
expect_failure 1 'absent.so: No such file' scopepack profile run --agent absent.so -o never -- java
expect_failure 1 'absent/out.svg: cannot write' scopepack profile run -o absent/out.svg -- java
echo kept >app.jar
for word in ./app.jar @app.jar; do
    expect_failure 1 'would replace the input' scopepack profile run -o app.jar -- java -jar $word
done
expect_failure 1 'would replace the input' scopepack profile run --agent app.jar -o app.jar -- java
expect_equal "$(cat app.jar)" kept
expect_failure 1 'perf cannot sample here' scopepack profile run --event no-such-event -o never -- java

perf record --quiet --no-buildid -k mono -e cpu-clock -o probe.data true 2>errors ||
    skip "perf may not sample here: $(head -n 3 errors)"
expect_failure 1 'started no JVM' scopepack profile run -o never -- true
[[ ! -e never ]] || fail "a failed command left its output"

# The time is in a stub, under the line of the overload that called it, and that under its callers.
compile "$SPK_SOURCE/tests/profile/Copies.java"
scopepack profile run --thread java --lines --signatures --annotate -o - -- \
    sh -c 'java -Xbatch -XX:-TieredCompilation Copies; true' >stacks 2>errors
expect_text errors copied
awk '{ all += $NF }
     /Copies.copy\(int\):11_\[.\];Copies.copy\(long\[\]\):6_\[i\];[a-z_]*arraycopy/ { hot += $NF }
     END { print hot, "of", all; exit !(hot >= 50 && hot > all / 3) }' stacks ||
    fail "the copies are not under their caller: $(awk '{ print $NF, $0 }' stacks | sort -rn | head -n 3)"

# A program that fails is still drawn.
expect_failure 1 'java: it ended with status 1' scopepack profile run -o graph.svg -- java Absent
expect_text graph.svg '<title>Interpreter ('
expect_equal "$(ls temporary)" ""
