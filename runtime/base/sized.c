#include "runtime/base/sized.h"

#include "runtime/base/compiler.h"

#include <errno.h>
#include <string.h>

int sized_read(void *ours, size_t our_size, const void *theirs, size_t their_size) {
    if (!theirs) their_size = 0;
    sized_write(ours, our_size, theirs, their_size);
    for (size_t i = our_size; i < their_size; i++)
        if (((const char *)theirs)[i]) return -EINVAL;
    return 0;
}

void sized_write(void *theirs, size_t their_size, const void *ours, size_t our_size) {
    size_t common = min(their_size, our_size);
    if (common) memcpy(theirs, ours, common);
    memset((char *)theirs + common, 0, their_size - common);
}
