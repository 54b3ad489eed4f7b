/* An Iceberg table at one moment, checked for writing, and the places where its new files go. */
#ifndef NEEDLE_ICEBERG_WRITER_VERSION_H
#define NEEDLE_ICEBERG_WRITER_VERSION_H

#include "source/iceberg/catalog.h"
#include "source/iceberg/live_files.h"

/* The property that marks the metadata of a managed table, to which only its publisher may commit. */
#define NEEDLE__ICE_PUBLISHED "needle.published"

enum { NEEDLE__UUID_TEXT_SIZE = 37 }; /* with its NUL */

typedef struct {
    needle__arena arena;
    needle__ice_catalog catalog; /* `metadata` is the whole document */
    needle__ice_table table;     /* its store may write the table's files */
    int format_version;
    const char *location; /* as the metadata spells it */
} needle__ice_version;

/* `options` has been checked. Release `out` after a failure too. */
needle_status needle__ice_version_load(needle__ice_version *out, const needle_iceberg_table *options,
                                       needle_store *store, const needle__control *control,
                                       needle_error *err);

/* Derives the other members from the catalog's document, and refuses a table that cannot be written. */
needle_status needle__ice_version_parse(needle__ice_version *version, const needle_iceberg_table *options,
                                        needle_error *err);
void needle__ice_version_release(needle__ice_version *version);

/* A table property, or NULL. */
const char *needle__ice_property(const needle__ice_version *version, const char *name);

/* The item of an array in the document, such as "schemas", whose `id_member` is `id`; or NULL. */
json_t *needle__ice_find_item(const json_t *document, const char *array, const char *id_member, int64_t id);

/* Makes up the path of a new data or delete file that ends in `suffix`, as manifests will spell it.
 * needle__table_path() turns it into a URI. The caller frees *out. Any thread may call it. */
needle_status needle__ice_new_path(const needle__ice_version *version, const char *suffix, char **out,
                                   needle_error *err);

/* Stores a new metadata file whose name is `prefix`, a UUID and ".avro". Its path, which lives in `arena`, is
 * first appended to `written`, with a NUL after it. */
needle_status needle__ice_put_avro(const needle__ice_version *version, const char *prefix, needle__bytes data,
                                   needle__arena *arena, needle__buf *written, const char **path,
                                   needle_error *err);

/* Stores or removes the file at a path that metadata gives. */
needle_status needle__ice_put(const needle__ice_table *table, const char *path, needle__bytes data,
                              needle_error *err);
needle_status needle__ice_remove(const needle__ice_table *table, const char *path, needle_error *err);

needle_status needle__random_uuid(char out[NEEDLE__UUID_TEXT_SIZE], needle_error *err);

#endif
