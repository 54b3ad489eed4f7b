/* Writing an index object from front to back in bounded memory. The checksums of its pages are computed on
 * the way. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_WRITER_H
#define NEEDLE_INDEX_FORMAT_OBJECT_WRITER_H

#include "index/format/object_layout.h"
#include "sort/spill_buffer.h"
#include "store/store.h"

/* Close a writer also after a failure. */
typedef struct {
    needle__upload *upload;
    uint64_t offset; /* of the next byte */
    uint64_t pages;  /* how many have been passed to the upload */
    needle__buf pending;
    needle__spill_buffer checksums;
    needle__buf sections;
    needle__section section; /* the section that is being written */
} needle__object_writer;

/* Starts an object at `uri`. `spill` is the folder for temporary files. */
needle_status needle__object_create(needle__object_writer *writer, needle_store *store, const char *uri,
                                    const char *spill, const needle__control *control, needle_error *err);

/* A section is written by one call of needle__object_begin(), any number of writes, and
 * needle__object_end(). */
needle_status needle__object_begin(needle__object_writer *writer, needle__section_kind kind, uint32_t number,
                                   needle_error *err);
needle_status needle__object_write(needle__object_writer *writer, const void *data, size_t size,
                                   needle_error *err);
needle_status needle__object_write_spilled(needle__object_writer *writer, const needle__spill_buffer *spilled,
                                           needle_error *err);
needle_status needle__object_end(needle__object_writer *writer, uint64_t count, needle_error *err);

/* Writes a whole section at once. It fails if an earlier append to `content` failed. */
needle_status needle__object_add(needle__object_writer *writer, needle__section_kind kind, uint32_t number,
                                 const needle__buf *content, uint64_t count, needle_error *err);

/* Finishes the upload, and gives the object's size in bytes. */
needle_status needle__object_commit(needle__object_writer *writer, uint64_t id, uint64_t *size,
                                    needle_error *err);
void needle__object_writer_close(needle__object_writer *writer);

#endif
