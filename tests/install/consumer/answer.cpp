// Weft from C++: prints the library's version and a task's result.
#include <cstdio>
#include <weft.h>

int main() {
    int64_t (*add_two)(void *) = [](void *number) -> int64_t { return *static_cast<int *>(number) + 2; };
    int forty = 40;
    std::printf("%d %d\n", weft_version(), static_cast<int>(weft_run(WEFT_FN(add_two, &forty))));
    return weft_version() != WEFT_VERSION;
}
