/* Reading an index object. Everything that an index stores, except its registry, is such an object: an
 * immutable file of tagged sections, which is mapped into memory and used in place. object_layout.h has
 * the stored form.
 *
 * Each page is checked against its checksum when it is first touched, so opening costs the same at any
 * size. A remote object is mapped through a sparse local file, its mirror. In a mirror the same checksums
 * say which pages are present, so processes can share a mirror without a lock, and a damaged page is
 * fetched again.
 *
 * Another program may change a file while it is mapped. So what was read can be trusted only after
 * needle__object_confirm() has passed. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_H
#define NEEDLE_INDEX_FORMAT_OBJECT_H

#include "index/format/object_watch.h"
#include "index/format/object_wave.h"

/* Maps an object of a known size and id, and reads none of it. A local object gives NEEDLE_ENOTFOUND if it
 * is missing, and NEEDLE_ECORRUPT if it has the wrong size. A remote object is mirrored in the folder
 * `mirror`, or in memory if that is NULL or cannot be used. Close the object also after a failure. */
needle_status needle__object_map(needle__object *object, needle_store *store, const char *uri, uint64_t size,
                                 uint64_t id, const char *mirror, needle_error *err);

/* Reads the list of sections of a mapped object. */
needle_status needle__object_load(needle__object *object, const needle__control *control, needle_error *err);
void needle__object_close(needle__object *object);

/* Finds a section of a loaded object. Gives an empty section if the object has no such section. */
needle__section needle__object_section(const needle__object *object, needle__section_kind kind,
                                       uint32_t number);

/* Gives `size` bytes at `offset`, after fetching and checking their pages. All reads go through this
 * function. The bytes live as long as the object. */
needle_status needle__object_bytes(const needle__object *object, uint64_t offset, uint64_t size,
                                   needle__bytes *out, const needle__control *control, needle_error *err);

/* Gives the bytes of a whole section in that way. */
needle_status needle__object_read(const needle__object *object, needle__section_kind kind, uint32_t number,
                                  needle__bytes *out, const needle__control *control, needle_error *err);

/* Checks every page anew. A remote object is fetched again, so that the store's copy is what is checked. */
needle_status needle__object_verify(const needle__object *object, const needle__control *control,
                                    needle_error *err);

#endif
