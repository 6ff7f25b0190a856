/* Writing names, which may hold any bytes, into formats that take only UTF-8 text. */
#pragma once

#include <stdio.h>

enum quoting { QUOTE_JSON, QUOTE_PROMETHEUS };

/* Writes the text in double quotes. A byte that is not UTF-8 becomes U+FFFD. */
void text_write_quoted(FILE *out, const char *text, enum quoting quoting);

/* Flushes. Returns 0, or the error of any write so far. */
int text_finish(FILE *out);
