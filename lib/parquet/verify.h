/* Checking every byte of a mapped file, those that no lookup reads included. */
#ifndef NEEDLE_PARQUET_VERIFY_H
#define NEEDLE_PARQUET_VERIFY_H

#include "parquet/map/mapped_file.h"

/* Reads the whole file from its store, whatever its time or tag. NEEDLE_ECORRUPT if it is not the file that
 * was mapped, and NEEDLE_ESTALE if it is gone or has another size. If the map has no checksums, it checks
 * what the file itself allows: its pages' CRCs, and that they decompress. Every error names the file. */
needle_status needle__parquet_verify(needle_store *store, const needle__mapped_file *file,
                                     const needle__control *control, needle_error *err);

#endif
