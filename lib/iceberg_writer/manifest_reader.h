/* Reads the live entries of manifests with every field, statistics included, so that they can be written
 * again. */
#ifndef NEEDLE_ICEBERG_WRITER_MANIFEST_READER_H
#define NEEDLE_ICEBERG_WRITER_MANIFEST_READER_H

#include "iceberg_writer/file.h"
#include "iceberg_writer/manifest_list.h"

/* `file` lives until the function returns. All that it inherits from its manifest has been filled in. */
typedef needle_status (*needle__ice_file_fn)(void *context, const needle__ice_file *file, needle_error *err);

/* A manifest in memory; {0} is empty. needle__ice_entry_unpack() reads `packed`. */
typedef struct {
    needle__buf file;
    needle__buf packed;
} needle__ice_loaded_manifest;

/* Release `out` after a failure too. */
needle_status needle__ice_manifest_load(const needle__ice_table *table, const needle__ice_listed *listed,
                                        needle__ice_loaded_manifest *out, needle_error *err);
void needle__ice_manifest_release(needle__ice_loaded_manifest *loaded);

needle_status needle__ice_manifest_visit(const needle__ice_loaded_manifest *loaded,
                                         const needle__ice_listed *listed, needle__ice_file_fn visit,
                                         void *context, needle_error *err);

/* Visits each live data file and delete file. */
needle_status needle__ice_each_file(const needle__ice_version *version, needle__ice_file_fn visit,
                                    void *context, needle_error *err);

#endif
