/* Criterion's sandbox maps its arenas at 0x200000000000 + (rand_r() << 24), nearly all of which is TSan's
 * shadow memory. This rand_r steers it to the start of the range that TSan leaves to programs, below where
 * they load. */
#include "runtime/base/compiler.h"

#include <stdlib.h>

#if defined(WITH_TSAN) && defined(__x86_64__)
__attribute__((visibility("default"))) int rand_r(unsigned *seed) {
    return 0x350000 + (int)(++*seed % 0x4000);
}
#endif
