/* Hints to the compiler. Each may be empty without changing what the code means. */
#ifndef SPK_BASE_COMPILER_H
#define SPK_BASE_COMPILER_H

#if defined(__GNUC__)
#define SPK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SPK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SPK_INLINE static inline __attribute__((always_inline, unused))
#define SPK_NOINLINE __attribute__((noinline))
#define SPK_PRINTF(format_index, first_index)                                                      \
    __attribute__((format(printf, format_index, first_index)))
/* For the real type behind a public struct's `opaque` words. */
#define SPK_MAY_ALIAS __attribute__((may_alias))
#else
#define SPK_LIKELY(condition) (condition)
#define SPK_UNLIKELY(condition) (condition)
#define SPK_INLINE static inline
#define SPK_NOINLINE
#define SPK_PRINTF(format_index, first_index)
#define SPK_MAY_ALIAS
#endif

/* Declares data that the library's files share, so that position-independent code addresses it
 * directly. */
#if defined(__GNUC__) && !defined(_WIN32)
#define SPK_INTERNAL extern __attribute__((visibility("hidden")))
#else
#define SPK_INTERNAL extern
#endif

#define SPK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
