/* Runs a task, then prints the file that malloc comes from. */
#include <dlfcn.h>
#include <stdio.h>
#include <weft.h>

static int64_t nothing(void *unused) {
    (void)unused;
    return 0;
}

int main(void) {
    Dl_info found;
    if (weft_run(WEFT_FN(nothing, NULL)) != 0 || !dladdr(dlsym(RTLD_DEFAULT, "malloc"), &found)) return 1;
    puts(found.dli_fname);
    return 0;
}
