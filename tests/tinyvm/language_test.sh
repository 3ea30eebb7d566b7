#!/bin/bash
# tinyvm runs programs alike in every mode, and says what is wrong with bad ones.
# shellcheck source=tests/support/common.sh
source "$SPK_SOURCE/tests/support/common.sh"

# prints OUTPUT: the program on standard input prints that, with spaces for newlines.
prints() {
    local mode
    cat >program.tiny
    for mode in --no-jit --force=1 --; do
        tinyvm "$mode" program.tiny >output
        expect_equal "$(paste -sd ' ' output)" "$1"
    done
}

refuses() {
    printf '%s\n' "$1" >bad.tiny
    expect_failure 1 "bad.tiny: $2" tinyvm bad.tiny
}

prints '7 -3 -1 1 0 -4611686018427387904 P(P(P(...), nil), nil)' <<'END'
class P(a, b);
fun main() {
    print 1 + 2 * 3;
    print -7 / 2;
    print -7 % 2;
    print 1 < 2 == 1;
    print nil == 0;
    print 4611686018427387903 + 1;
    var p = new P(nil, nil);
    p.a = p;
    print p;
}
END

# Recursion goes deeper than compiled frames may, and collections find them all on the stack.
prints '4501500' <<'END'
class Cell(n, next);
fun build(n) {
    if (n == 0) { return nil; } else if (n < 0) { print n; }
    return link(build(n - 1), n);
}
fun link(next, n) { return new Cell(n, next); }
fun sum(cell) {
    var total = 0;
    while (cell) { total = total + cell.n; cell = cell.next; }
    return total;
}
fun main() { print sum(build(3000)); }
END

sample=$SPK_SOURCE/examples/tinyvm/sample.tiny
{ printf '\xef\xbb\xbf' && sed 's/$/\r/' "$sample"; } | prints '205 305 405 6000000005'

refuses 'fun main() { print 1 }' 'line 1: expected ;'
refuses $'fun main() {\e}' 'line 1: outside a comment, a byte that is not printable ASCII'
refuses $'fun main() {\n\n print x; }' 'line 3: no variable named x'
refuses 'fun main() { f(); }' 'line 1: no function named f'
refuses 'fun main() { main(1); }' 'line 1: the wrong number of arguments for main'
refuses 'fun main() {} fun main() {}' 'line 1: a second definition of main'
refuses 'fun f() {}' 'line 2: expected fun main()'
refuses 'fun main() { print 4611686018427387904; }' 'line 1: expected a number below 2^62'
refuses "fun main() { print $(printf '(%.0s' {1..5000})" 'line 1: too deeply nested'
refuses "fun main() { print $(printf '1+%.0s' {1..5000})" 'line 1: too deeply nested'
refuses 'fun main() { print 1 / 0; }' 'line 1: division by zero'
refuses 'fun main() { sync (1) {} }' 'line 1: expected an object to lock'
refuses 'fun f() { return f(); } fun main() { f(); }' 'calls nest too deeply, in f'
refuses $'class A(x);\nfun f(a) { return a.x; }\nfun main() { var a = new A(1); f(a); f(a); f(a); f(nil); }' \
    'line 2: expected an object with the field x'
expect_failure 1 'missing.tiny: No such file' tinyvm missing.tiny
expect_failure 1 'larger than 1 MiB' tinyvm /dev/zero
expect_failure 2 usage tinyvm
expect_failure 2 'whole numbers' tinyvm --stress 1 5x
