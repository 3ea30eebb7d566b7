# Prints a seeded text profile of about `bytes` bytes: awk -v bytes=50000000 [-v seed=1] -f THIS.
# Functions have bodies, discriminators, call targets and inline trees. Names recur, as real ones do.

function below(bound) {
    state = (state * 16807) % 2147483647
    return state % bound
}

function name_of(number) {
    return "_ZN4pkg" number % 97 "5Class" number % 1009 "6method" number "Ev"
}

# Most counts are small, so that many are equal.
function count() {
    return below(10 ^ (1 + below(6)))
}

function location(line) {
    return below(4) ? line : line "." (1 + below(3))
}

function emit(text) {
    print text
    written += length(text) + 1
}

function emit_lines(indent, depth,    left, line, targets, text) {
    for (left = 1 + below(depth ? 8 : 40); left > 0; left--) {
        line += below(3)
        text = indent location(line) ": " count()
        for (targets = below(6) ? 0 : 1 + below(3); targets > 0; targets--)
            text = text " " name_of(below(names)) ":" count()
        emit(text)
    }
    for (left = depth > 4 ? 0 : below(depth ? 2 : 7); left > 0; left--) {
        emit(indent location(below(line + 1)) ": " name_of(below(names)) ":" count())
        emit_lines(indent " ", depth + 1)
    }
}

BEGIN {
    state = seed ? seed : 1
    names = 1 + int(bytes / 1000)
    for (number = 0; written < bytes; number++) {
        emit(name_of(number) ":" count() ":" count())
        emit_lines(" ", 0)
    }
}
