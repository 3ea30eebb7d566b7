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

# The nearest catch wins, and sees the variables as they were at the throw. An exception passes
# inlined, compiled and interpreted frames, and their locks: main's own unlock would notice one.
prints '2 110 4 120 6 130 8 140 10 150' <<'END'
class Box(n);
fun raise(box) { sync (box) { throw box.n; } }
fun descend(box, depth) {
    if (depth == 0) { raise(box); }
    sync (box) { return 1 + descend(box, depth - 1); }
}
fun attempt(box) {
    var removed = new Box(0);
    try {
        removed.n = box.n;
        descend(box, 2000);
        removed.n = nil;
    } catch (e) {
        print e + removed.n;
        throw new Box(e * 10);
    }
}
fun main() {
    var box = new Box(0);
    while (box.n < 5) {
        box.n = box.n + 1;
        sync (box) { try { attempt(box); } catch (e) { print 100 + e.n; } }
    }
}
END

# Collections find a compiled frame that holds no value at all.
prints 'Empty()' <<'END'
class Empty();
fun make() { return new Empty(); }
fun main() { var n = 0; while (n < 1000) { make(); n = n + 1; } print make(); }
END

# Code is replaced while it has frames, and they return into it after the next compilation.
prints '55 5000000055 55' <<'END'
fun sum(n, last) {
    if (n == 0) { return last + 0; }
    var rest = sum(n - 1, last);
    if (n == 1) { sum(0, 0); sum(0, 0); sum(0, 0); sum(0, 0); }
    return rest + n;
}
fun main() { print sum(10, 0); print sum(10, 5000000000); print sum(10, 0); }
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
refuses 'fun main() { try {} }' 'line 1: expected catch'
refuses 'fun main() { try {} catch (e) {} print e; }' 'line 1: no variable named e'
refuses $'class A();\nfun main() { sync (new A()) {\nthrow 1;\nprint 2; } }' \
    'line 3: nothing catches this throw'
refuses 'fun main() { try { print 1 / 0; } catch (e) {} }' 'line 1: division by zero'
refuses 'fun main() { sync (1) {} }' 'line 1: expected an object to lock'
refuses 'fun f() { return f(); } fun main() { f(); }' 'calls nest too deeply, in f'
refuses $'class A(x);\nfun f(a) { return a.x; }\nfun main() { var a = new A(1); f(a); f(a); f(a); f(nil); }' \
    'line 2: expected an object with the field x'
expect_failure 1 'missing.tiny: No such file' tinyvm missing.tiny
expect_failure 1 'larger than 1 MiB' tinyvm /dev/zero
expect_failure 2 usage tinyvm
expect_failure 2 'whole numbers' tinyvm --stress 1 5x
