/* Tasks that run on top of other tasks nest without bound, so the stack has to grow with them. */
#pragma once

/* Calls the function: on this stack if a good part of it is left or no other can be had, else on a new one.
 */
void stack_call(void (*function)(void *arg), void *arg);
