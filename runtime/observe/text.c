#include "runtime/observe/text.h"

#include <errno.h>
#include <stdint.h>

/* Returns the length of the character here, or 0 if it is cut short, overlong, a surrogate or out of range.
 */
static size_t character_length(const unsigned char *text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80) return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8) return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t point = text[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    return point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ? 0 : length;
}

void text_write_quoted(FILE *out, const char *text, enum quoting quoting) {
    (void)fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = character_length(at);
        if (length == 0) {
            (void)fputs("\xef\xbf\xbd", out);
        } else if (*at == '"' || *at == '\\' || *at == '\n') {
            (void)fprintf(out, "\\%c", *at == '\n' ? 'n' : *at);
        } else if ((*at < ' ' || *at == 0x7f) && quoting == QUOTE_JSON) {
            (void)fprintf(out, "\\u%04x", *at);
        } else {
            (void)fwrite(at, 1, length, out);
        }
        at += length ? length : 1;
    }
    (void)fputc('"', out);
}

int text_finish(FILE *out) {
    if (fflush(out) != 0) return errno ? -errno : -EIO;
    return ferror(out) ? -EIO : 0;
}
