/* Hints to the compiler. Each may be empty without changing what the code means. */
#ifndef SPKI_BASE_COMPILER_H
#define SPKI_BASE_COMPILER_H

#if defined(__GNUC__)
#define SPKI_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SPKI_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SPKI_INLINE static inline __attribute__((always_inline, unused))
#define SPKI_NOINLINE __attribute__((noinline))
#define SPKI_PRINTF(format_index, first_index)                                                     \
    __attribute__((format(printf, format_index, first_index)))
/* For the real type behind a public struct's `opaque` words. */
#define SPKI_MAY_ALIAS __attribute__((may_alias))
#else
#define SPKI_LIKELY(condition) (condition)
#define SPKI_UNLIKELY(condition) (condition)
#define SPKI_INLINE static inline
#define SPKI_NOINLINE
#define SPKI_PRINTF(format_index, first_index)
#define SPKI_MAY_ALIAS
#endif

/* Declares data that the library's files share, so that position-independent code addresses it
 * directly. */
#if defined(__GNUC__) && !defined(_WIN32)
#define SPKI_INTERNAL extern __attribute__((visibility("hidden")))
#else
#define SPKI_INTERNAL extern
#endif

#define SPKI_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
