/* Loads CSV or JSON on several threads.
 *
 * The work goes in rounds. The calling thread cuts a round's chunks, each of whole records, from the input.
 * Then all threads parse those chunks, while one thread stages the batches of the round before. So rows keep
 * their order, and an error names the first bad line. */
#ifndef NEEDLE_INGEST_FILES_LOAD_TEXT_H
#define NEEDLE_INGEST_FILES_LOAD_TEXT_H

#include "ingest/files/load.h"

/* The caller adds the name of the input to an error. */
needle_status needle__load_text(needle__load *load, needle__input *input, needle_ingest_format format,
                                needle_error *err);

#endif
