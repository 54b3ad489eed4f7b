/* Reading the words of settings, parameters and headers. */
#ifndef NEEDLE_DAEMON_SUPPORT_WORDS_H
#define NEEDLE_DAEMON_SUPPORT_WORDS_H

#include <stdbool.h>

#include <needle/core.h>

/* Parses decimal digits, and accepts nothing else. */
bool parse_count(const char *text, uint64_t *out);
/* Parses true, false, 1, 0, yes, no, on or off, in any case. */
bool parse_flag(const char *text, bool *out);

/* Gives the next of the items that `separator` divides, without blanks around it. False at the end. */
bool next_item(const char **cursor, char separator, needle_text *item);
bool text_is(needle_text text, const char *word); /* ignores case */

#endif
