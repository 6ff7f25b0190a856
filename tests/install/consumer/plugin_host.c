/* Loads the library that it is given, runs a task, and unloads it; several times, on threads that end
 * afterwards. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <weft.h>

static int64_t answer(void *unused) {
    (void)unused;
    return 42;
}

static void *load_and_run(void *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        puts(dlerror());
        return NULL;
    }
    union {
        void *symbol;
        int64_t (*run)(weft_co);
    } found = {dlsym(library, "weft_run")};
    printf("%d\n", (int)found.run(WEFT_FN(answer, NULL)));
    dlclose(library);
    return NULL;
}

int main(int argc, char **argv) {
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        if (argc != 2 || pthread_create(&thread, NULL, load_and_run, argv[1]) != 0) return 1;
        pthread_join(thread, NULL);
    }
    return 0;
}
