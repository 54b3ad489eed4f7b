/* Where an index lives, and what all its snapshots share. */
#ifndef NEEDLE_INDEX_FORMAT_ROOT_H
#define NEEDLE_INDEX_FORMAT_ROOT_H

#include "index/format/fragment.h"
#include "index/format/registry.h"
#include "store/cache/block_cache.h"

#define NEEDLE__OBJECTS_NAME "fragments"

typedef struct {
    atomic_size_t references;
    needle_store *store;
    needle__cache *cache; /* NULL: none */
    char *root;
    char *registry;
    char *objects; /* the folder of all other objects */
    char *mirror;  /* NULL: the index is local, or mirrored in memory */
} needle__index_root;

/* `store` and `mirror_dir` may be NULL. Touches nothing. */
needle_status needle__index_root_open(const char *root, needle_store *store, const char *mirror_dir,
                                      needle__index_root **out, needle_error *err);
needle__index_root *needle__index_root_retain(needle__index_root *index_root);
void needle__index_root_release(needle__index_root *index_root); /* accepts NULL */

/* The caller frees the result, which is NULL when out of memory. */
char *needle__index_root_uri(const needle__index_root *index_root, const needle__ref *ref);

/* Maps an object, and wants what needle__object_load() will read. Close it also after a failure. */
needle_status needle__index_root_map(const needle__index_root *index_root, const needle__ref *ref,
                                     needle__object *object, needle__object_wave *wave, needle_error *err);

/* The same for all objects of a fragment. Close *out also after a failure. */
needle_status needle__index_root_map_fragment(const needle__index_root *index_root,
                                              const needle__fragment_ref *ref,
                                              const needle__settings *settings, needle__fragment **out,
                                              needle__object_wave *wave, needle_error *err);

/* Maps and loads. Close *out also after a failure. */
needle_status needle__index_root_open_fragment(const needle__index_root *index_root,
                                               const needle__fragment_ref *ref,
                                               const needle__settings *settings, needle__fragment **out,
                                               const needle__control *control, needle_error *err);

/* Tidying only: a failure is left to a later sweep. */
void needle__index_root_discard(const needle__index_root *index_root, const needle__ref *ref);

#endif
