#include <string.h>
#include <weft.h>

const char *weft_strerror(int64_t result) {
    if (result >= 0) return "Success";
    if (result == WEFT_NOT_STARTED) return "Task or call not started";
    const char *text = result > WEFT_NOT_STARTED ? strerrordesc_np((int)-result) : NULL;
    return text ? text : "Unknown error";
}
