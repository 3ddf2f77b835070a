/* The tiers for this architecture, slowest first.
 *
 * Each header links its tier to BK_FASTEST, the last so far, and then takes that name itself. */
#pragma once

#include "portable.h"
#if defined(BK_X86)
#include "popcnt.h"
#include "avx2.h"
#include "avx512.h"
#elif defined(BK_ARM)
#include "neon.h"
#endif
