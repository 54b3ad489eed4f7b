/* Names the table that holds a table's dead letters. Ingest writes to that table, and upkeep treats it
 * together with its source. */
#ifndef NEEDLE_LAKE_STATE_DEAD_LETTERS_NAME_H
#define NEEDLE_LAKE_STATE_DEAD_LETTERS_NAME_H

enum { NEEDLE__DEAD_LETTER_NAME_SIZE = 129 };

/* "<table>_dead_letters", shortened if that would be too long. */
void needle__dead_letters_name(const char *table, char out[NEEDLE__DEAD_LETTER_NAME_SIZE]);

#endif
