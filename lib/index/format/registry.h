/* registry.json: the one object of an index that changes. It names the others, and replacing it publishes. */
#ifndef NEEDLE_INDEX_FORMAT_REGISTRY_H
#define NEEDLE_INDEX_FORMAT_REGISTRY_H

#include "index/format/settings.h"

#define NEEDLE__REGISTRY_NAME "registry.json"

typedef enum {
    NEEDLE__REF_FRAGMENT,
    NEEDLE__REF_STATE,
    NEEDLE__REF_CHECKPOINT,
    NEEDLE__REF_SHARE,
    NEEDLE__REF_PLAN
} needle__ref_kind;

/* An object of an index. All but `size` is in its name. */
typedef struct {
    needle__ref_kind kind;
    uint64_t generation; /* the one that it was written for */
    uint64_t id;         /* random */
    uint64_t size;
} needle__ref;

typedef struct {
    char text[64];
} needle__ref_name;

needle__ref_name needle__ref_format(const needle__ref *ref);
bool needle__ref_parse(const char *name, needle__ref *out);

/* As a JSON object: a member called `name`, or an array item if that is NULL. */
void needle__ref_write(needle__buf *out, const char *name, const needle__ref *ref);
bool needle__ref_read(const cJSON *json, needle__ref *out);

/* cJSON holds numbers as doubles, so 64-bit values are strings. */
void needle__json_wide(needle__buf *out, const char *name, uint64_t value);
bool needle__json_read_wide(const cJSON *json, const char *name, uint64_t *out);

/* Copies a member that is a string, or gives NULL. */
needle_status needle__json_read_text(needle__arena *arena, const cJSON *json, const char *name,
                                     const char **out, needle_error *err);

typedef struct {
    const char *name;
    needle__ref *objects;
    size_t object_count;
} needle__fragment_ref;

/* Over the live files. */
typedef struct {
    uint64_t files;
    uint64_t bytes;
    uint64_t rows;
    uint64_t entries;
    uint64_t null_keys;
    uint64_t files_without_checksums;
} needle__registry_totals;

typedef struct {
    uint64_t generation; /* counts publications from 1 */
    uint64_t indexed_at; /* when the files were last listed, in milliseconds since 1970 */
    const char *root;    /* where the index lay when the URIs of its files were written; NULL in version 1 */
    needle__settings settings;
    const char *table_id; /* NULL for plain files */
    const char *as_of;    /* the source's, or NULL */
    uint64_t mapping;     /* a digest of the table's name mapping */
    needle__registry_totals totals;
    needle__ref state;
    needle__fragment_ref *fragments;
    size_t fragment_count;
} needle__registry;

void needle__registry_write(const needle__registry *registry, needle__buf *out);

/* NEEDLE_EVERSION or NEEDLE_ECORRUPT name `uri`. */
needle_status needle__registry_read(needle__arena *arena, const char *uri, needle__bytes text,
                                    needle__registry *out, needle_error *err);

/* Whether the registry, which may be NULL, needs the object with this id. */
bool needle__registry_names(const needle__registry *registry, uint64_t id);

#endif
