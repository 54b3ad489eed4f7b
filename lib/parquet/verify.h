/* Verifies every byte of an indexed file, including the bytes that no lookup reads. */
#ifndef NEEDLE_PARQUET_VERIFY_H
#define NEEDLE_PARQUET_VERIFY_H

#include "parquet/map/mapped_file.h"

/* Reads the whole file from its store, whatever its modification time or ETag. Returns NEEDLE_ECORRUPT if
 * it is not the file that was mapped, and NEEDLE_ESTALE if it is gone or has another size. If the map has
 * no checksums, this checks what the file itself allows: that its pages have the right CRCs and
 * decompress. Every error names the file. */
needle_status needle__parquet_verify(needle_store *store, const needle__mapped_file *file,
                                     const needle__control *control, needle_error *err);

#endif
