/* The container of everything that an index stores: an immutable object of tagged sections, mapped into
 * memory and used in place. docs/index-format.md gives the layout.
 *
 * Each page is checked against its checksum when it is first touched, so opening costs the same at any size.
 * A remote object is mapped through a sparse local file, its mirror. There the same checksums say which pages
 * are present, so processes can share a mirror without a lock, and a damaged one heals.
 *
 * Another program may change a file while it is mapped. So what was read counts only once
 * needle__object_confirm() has passed. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_H
#define NEEDLE_INDEX_FORMAT_OBJECT_H
#include "index/format/object_watch.h"
#include "index/format/object_wave.h"

/* Maps an object of a known size and id, and reads none of it. A remote one is mirrored in the folder
 * `mirror`, or in memory if that is NULL or cannot be used. Close it also after a failure. */
needle_status needle__object_map(needle__object *object, needle_store *store, const char *uri, uint64_t size,
                                 uint64_t id, const char *mirror, needle_error *err);

/* Reads the list of sections of a mapped object. */
needle_status needle__object_load(needle__object *object, const needle__control *control, needle_error *err);
void needle__object_close(needle__object *object);

/* An empty section if there is none. */
needle__section needle__object_section(const needle__object *object, needle__section_kind kind,
                                       uint32_t number);

/* The one way to an object's bytes. They live as long as it does. */
needle_status needle__object_bytes(const needle__object *object, uint64_t offset, uint64_t size,
                                   needle__bytes *out, const needle__control *control, needle_error *err);

/* The same for a whole section. */
needle_status needle__object_read(const needle__object *object, needle__section_kind kind, uint32_t number,
                                  needle__bytes *out, const needle__control *control, needle_error *err);

/* Gives back the memory of a span that a long pass has finished with. It stays readable. */
void needle__object_evict(const needle__object *object, uint64_t offset, uint64_t size);

/* Checks every page anew; those of a remote object as the store has them. */
needle_status needle__object_verify(const needle__object *object, const needle__control *control,
                                    needle_error *err);

#endif
