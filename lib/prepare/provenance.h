/* The footer entry `needle.prepare`, which says what an output file was made from. A later update compares it
 * with the input. It lies in the footers, because some engines refuse a folder that holds any other file.
 * docs/writing.md describes the entry. */
#ifndef NEEDLE_PREPARE_PROVENANCE_H
#define NEEDLE_PREPARE_PROVENANCE_H

#include "parquet/metadata/footer.h"
#include "parquet/write/file_writer.h"

/* The files that one run wrote from one folder of the input are a set. */
typedef struct {
    uint64_t digest; /* of the folder's input files, the schema and the options; 0: unknown */
    uint64_t files;  /* in the set; 0 in all but its last file */
} needle__provenance;

/* These add to the bytes of which the digest is a hash. */
void needle__provenance_add_schema(const needle__field *schema, needle__buf *out);
void needle__provenance_add_options(const needle__file_options *opts, needle__buf *out);
void needle__provenance_add_input(const char *uri, const needle__identity *identity, needle__buf *out);

needle_status needle__provenance_write(needle__file_writer *writer, needle__provenance provenance,
                                       needle_error *err);

/* Gives {0} for a footer without an entry that this release understands. */
needle_status needle__provenance_read(const needle__footer *footer, needle__provenance *out,
                                      needle_error *err);

#endif
