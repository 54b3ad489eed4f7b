/* Spelling a whole array of times as the text that the library takes for time bounds. */
#ifndef NEEDLE_PYTHON_TIMES_H
#define NEEDLE_PYTHON_TIMES_H

#include <stddef.h>
#include <stdint.h>

enum { TIME_TEXT_SIZE = 48 }; /* holds the text of any time */

/* `unit` says what `count` counts since 1970: 'D' for whole days, '+' for whole milliseconds, and 's', 'm',
 * 'u' or 'n' for an instant in seconds, milliseconds, microseconds or nanoseconds. */
void time_spell(int64_t count, char unit, char text[TIME_TEXT_SIZE]);

#endif
