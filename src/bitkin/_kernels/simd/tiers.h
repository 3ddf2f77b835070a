/* The tiers compiled for this architecture, slowest first.
 *
 * Each function carries its own target attribute, so the build needs no -m flag and runs on
 * any CPU. __builtin_cpu_supports also checks that the system saves the wide registers. */
#ifndef BITKIN_TIERS_H
#define BITKIN_TIERS_H

#include "portable.h"

#if defined(__x86_64__)
#include "avx2.h"
#include "avx512.h"
static const bk_tier *const bk_tiers[] = {&bk_tier_portable, &bk_tier_popcnt, &bk_tier_avx2,
                                          &bk_tier_avx512};
#elif defined(__aarch64__)
#include "neon.h"
static const bk_tier *const bk_tiers[] = {&bk_tier_portable, &bk_tier_neon};
#else
static const bk_tier *const bk_tiers[] = {&bk_tier_portable};
#endif

enum { BK_N_TIERS = sizeof bk_tiers / sizeof *bk_tiers };

#endif
