/* All that depends on the compiler: attributes, builtins, and asking what the CPU can do.
 * These are for GCC and Clang. Another compiler needs a branch here, and no change elsewhere. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BK_INLINE static inline __attribute__((always_inline))
#define BK_PRAGMA(text) _Pragma(#text)
#define BK_UNROLL(times) BK_PRAGMA(GCC unroll times)
/* GCC unrolls a short loop before it looks for vectors in it, and then finds none. */
#ifdef __clang__
#define BK_KEEP_LOOP
#else
#define BK_KEEP_LOOP BK_UNROLL(1)
#endif
#define BK_RARELY(condition) __builtin_expect(!!(condition), 0)

#define bk_popcount __builtin_popcountll
#define bk_lowest_bit __builtin_ctzll
#define bk_swap_bytes __builtin_bswap64
/* (address[, 1 if it will be written, how long to keep it from 0 to 3]). It never faults. */
#define bk_prefetch __builtin_prefetch
/* GCC drops a loop or a call that only prefetches, unless this is in it too. */
#define BK_KEEP_CODE() __asm__ volatile("")
/* A thread that observes a published value also sees all that was written before it. */
#define bk_publish(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define bk_observe(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)

/* Eight floats at any address, on which + and * work lane by lane. */
typedef float bk_float8 __attribute__((vector_size(32), aligned(4), may_alias));

#if defined(__x86_64__)
#define BK_X86
/* A function may use these instructions, so the build needs no -m flag and runs on any CPU. */
#define BK_TARGET(features) __attribute__((target(features)))
/* This also checks that the system saves the wide registers. */
#define bk_cpu_has __builtin_cpu_supports
/* The value must be in a register here, so the compiler cannot reorder the work around it. */
#define BK_KEEP_POINTER(x) __asm__ volatile("" : "+r"(x))
#ifndef BK_KEEP_VECTOR /* the tests define it, for emulated vectors */
#define BK_KEEP_VECTOR(x) __asm__ volatile("" : "+v"(x))
#endif
#else
#define BK_TARGET(features)
#endif

#if defined(__aarch64__)
#define BK_ARM
#endif
