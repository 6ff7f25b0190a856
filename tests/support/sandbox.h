/* A sandbox for one test, which has a process of its own. */
#pragma once

/* Has this system call fail with this errno, on this thread and those that it starts. */
void refuse_call(unsigned call, unsigned error);
