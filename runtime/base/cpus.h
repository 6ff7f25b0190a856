#pragma once

/* How many CPUs this process may really use; at least 1. */
unsigned cpus_usable(void);
