/* Reading and writing registry.json, the only object of an index that changes. The registry names all the
 * other objects, so replacing it publishes a new generation of the index. */
#ifndef NEEDLE_INDEX_FORMAT_REGISTRY_H
#define NEEDLE_INDEX_FORMAT_REGISTRY_H

#include "index/format/settings.h"

#define NEEDLE__REGISTRY_NAME "registry.json"

typedef enum {
    NEEDLE__REF_FRAGMENT,
    NEEDLE__REF_STATE,
    NEEDLE__REF_CHECKPOINT,
    NEEDLE__REF_SHARE,
    NEEDLE__REF_PLAN,
    NEEDLE__REF_INCLUDED
} needle__ref_kind;

/* A reference to an object of an index. The object's name holds every member but `size`. */
typedef struct {
    needle__ref_kind kind;
    uint64_t generation; /* the generation that the object was written for */
    uint64_t id;         /* random */
    uint64_t size;
} needle__ref;

typedef struct {
    char text[64];
} needle__ref_name;

needle__ref_name needle__ref_format(const needle__ref *ref);
bool needle__ref_parse(const char *name, needle__ref *out);

/* Appends a reference as a JSON object. It becomes the member `name`, or an array item if `name` is NULL. */
void needle__ref_write(needle__buf *out, const char *name, const needle__ref *ref);
bool needle__ref_read(const cJSON *json, needle__ref *out);

/* These write and read a list of references. A member that is absent is an empty list, and one that is not
 * valid gives NEEDLE_ECORRUPT without a message. */
void needle__refs_write(needle__buf *out, const char *name, const needle__ref *refs, size_t count);
needle_status needle__refs_read(needle__arena *arena, const cJSON *json, const char *name, needle__ref **out,
                                size_t *count, needle_error *err);

/* These write and read a 64-bit number as a JSON string, because cJSON holds numbers as doubles. */
void needle__registry_write_u64(needle__buf *out, const char *name, uint64_t value);
bool needle__registry_read_u64(const cJSON *json, const char *name, uint64_t *out);

/* Copies a member into `arena` if it is a string. Otherwise *out is NULL. */
needle_status needle__registry_read_text(needle__arena *arena, const cJSON *json, const char *name,
                                         const char **out, needle_error *err);

typedef struct {
    const char *name;
    needle__ref *objects;
    size_t object_count;
    needle__ref *included; /* the objects with its rows of the included columns */
    size_t included_count;
    uint64_t included_without; /* how many of its rows were deleted when those were written */
} needle__fragment_ref;

/* Sums over the live files, which are those that no mark drops. */
typedef struct {
    uint64_t files;
    uint64_t bytes;
    uint64_t rows;
    uint64_t entries; /* pairs of a key and a file that holds it */
    uint64_t null_keys;
    uint64_t files_without_checksums;
} needle__registry_totals;

typedef struct {
    uint64_t generation; /* counts publications from 1 */
    uint64_t indexed_at; /* when the files were last listed, in milliseconds since 1970 */
    const char *root;    /* where the index lay when the URIs of its files were written; NULL in version 1 */
    needle__settings settings;
    const char *table_id; /* NULL for plain files */
    const char *as_of;    /* the source's description of its snapshot, or NULL */
    uint64_t mapping;     /* a digest of the table's name mapping */
    needle__registry_totals totals;
    needle__ref state;
    needle__fragment_ref *fragments;
    size_t fragment_count;
} needle__registry;

void needle__registry_write(const needle__registry *registry, needle__buf *out);

/* Parses a registry. The message of NEEDLE_EVERSION or NEEDLE_ECORRUPT names `uri`. */
needle_status needle__registry_read(needle__arena *arena, const char *uri, needle__bytes text,
                                    needle__registry *out, needle_error *err);

/* Whether the registry, which may be NULL, needs the object with this id. */
bool needle__registry_names(const needle__registry *registry, uint64_t id);

#endif
