/* The index root: the folder in which an index lies, with the store and the cache that all its snapshots
 * share. The functions here open and remove the objects that a registry refers to. */
#ifndef NEEDLE_INDEX_FORMAT_ROOT_H
#define NEEDLE_INDEX_FORMAT_ROOT_H

#include "index/format/fragment.h"
#include "index/format/registry.h"
#include "store/cache/block_cache.h"

#define NEEDLE__OBJECTS_NAME "fragments"

typedef struct {
    atomic_size_t references;
    needle_store *store;
    needle__cache *cache;    /* NULL if nothing is cached */
    _Atomic uint64_t purged; /* how often its handle has dropped cached rows; see read/purge.h */
    char *root;
    char *registry; /* the URI of registry.json */
    char *objects;  /* the folder of all other objects */
    char *mirror;   /* the folder of mirrors; NULL if the index is local, or is mirrored in memory */
} needle__index_root;

/* Works out the URIs of an index, and reads and writes nothing. `store` and `mirror_dir` may be NULL. */
needle_status needle__index_root_open(const char *root, needle_store *store, const char *mirror_dir,
                                      needle__index_root **out, needle_error *err);
needle__index_root *needle__index_root_retain(needle__index_root *index_root);
void needle__index_root_release(needle__index_root *index_root); /* accepts NULL */

/* The URI of an object, or NULL when out of memory. The caller frees it. */
char *needle__index_root_uri(const needle__index_root *index_root, const needle__ref *ref);

/* Maps an object, and adds to the wave what needle__object_load() will read. A local object that is
 * missing counts as damage. Close the object also after a failure. */
needle_status needle__index_root_map(const needle__index_root *index_root, const needle__ref *ref,
                                     needle__object *object, needle__object_wave *wave, needle_error *err);

/* Maps all objects of a fragment in that way. Close *out also after a failure. */
needle_status needle__index_root_map_fragment(const needle__index_root *index_root,
                                              const needle__fragment_ref *ref,
                                              const needle__settings *settings, needle__fragment **out,
                                              needle__object_wave *wave, needle_error *err);

/* Maps a fragment and loads it. Close *out also after a failure. */
needle_status needle__index_root_open_fragment(const needle__index_root *index_root,
                                               const needle__fragment_ref *ref,
                                               const needle__settings *settings, needle__fragment **out,
                                               const needle__control *control, needle_error *err);

/* Removes an object. A failure is ignored, since the sweep after a later publication tries again. */
void needle__index_root_discard(const needle__index_root *index_root, const needle__ref *ref);

#endif
