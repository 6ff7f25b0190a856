/* What the programs that the tools look at share. */
#pragma once

#include <stdlib.h>
#include <weft.h>

/* Quotes, a backslash, control characters, good UTF-8, a stray byte, an overlong form and a surrogate. */
#define AWKWARD_NAME "a\"b\\c\nd\te\x7f},\xc3\xa9\xff\xc0\x80\xed\xa0\x80"

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(EXIT_FAILURE)))
