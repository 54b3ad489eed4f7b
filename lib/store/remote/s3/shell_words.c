#include "store/remote/s3/shell_words.h"

#define BLANKS " \t\r\n"

/* Returns where the word ends, or NULL. */
static const char *take_word(const char *text, needle__buf *out)
{
    char quote = 0;
    for (; *text && (quote || !strchr(BLANKS, *text)); text++) {
        bool escapes = *text == '\\' && (!quote || (quote == '"' && (text[1] == '"' || text[1] == '\\')));
        if (escapes && !text[1])
            return NULL;
        if (escapes)
            needle__buf_byte(out, (uint8_t) * ++text);
        else if (*text == quote)
            quote = 0;
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            needle__buf_byte(out, (uint8_t)*text);
    }
    needle__buf_byte(out, 0);
    return quote ? NULL : text;
}

bool needle__shell_words(const char *text, needle__buf *out, size_t *count)
{
    for (*count = 0; text; ++*count) {
        text += strspn(text, BLANKS);
        if (!*text)
            return true;
        text = take_word(text, out);
    }
    return false;
}
