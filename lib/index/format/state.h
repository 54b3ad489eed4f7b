/* The state object: all that can change about fragments after they are written.
 *
 * A mark drops a file, or masks some of its rows. Deleted rows are kept apart from forgotten ones, because a
 * table's rollback can bring the former back. Forgotten keys are kept as salted digests. */
#ifndef NEEDLE_INDEX_FORMAT_STATE_H
#define NEEDLE_INDEX_FORMAT_STATE_H

#include "base/arena.h"
#include "base/digest.h"
#include "index/format/posting.h"
#include "index/format/postings.h"

typedef struct {
    bool dropped;
    uint64_t deletes; /* the source's digest of `deleted` */
    needle__row_ranges deleted;
    needle__row_ranges forgotten;
} needle__mark;

/* As stored, in order of fragment and file. The extents count runs, from the start of the masks. */
typedef struct {
    uint64_t fragment; /* the id of its first object */
    uint64_t file;
    uint64_t dropped;
    uint64_t deletes;
    needle__span deleted;
    needle__span forgotten;
} needle__stored_mark;

int needle__marks_compare(const void *left, const void *right);

typedef struct {
    needle__object object;
    needle__section marks, masks;
} needle__state;

/* Of a mapped object. */
needle_status needle__state_load(needle__state *state, const needle__control *control, needle_error *err);

/* Gives {0} for a file without a mark. With a `wave`, only wants the masks, and leaves them out. */
needle_status needle__state_mark(const needle__state *state, uint64_t fragment, uint64_t file,
                                 needle__mark *out, needle__object_wave *wave, const needle__control *control,
                                 needle_error *err);

/* Replaces *runs by what neither mask hides, which may live in `arena`. */
needle_status needle__mark_apply(const needle__mark *mark, needle__row_ranges *row_ranges,
                                 needle__arena *arena, needle_error *err);

enum { NEEDLE__HIDDEN_KEY_SIZE = 16 }; /* of a digest, as the key of a fragment's hidden table */

/* As stored, in memcmp order. The filter is 24 bits of a fast hash, which spares most keys the HMAC. */
typedef struct {
    uint8_t filter[3];
    uint8_t digest[NEEDLE__SHA256_SIZE];
} needle__forgotten_key;

int needle__forgotten_compare(const void *a, const void *b);

typedef struct {
    uint8_t salt[NEEDLE__SHA256_SIZE];
    const needle__forgotten_key *keys;
    size_t count;
} needle__forgotten;

needle_status needle__state_forgotten(const needle__state *state, needle__forgotten *out,
                                      const needle__control *control, needle_error *err);
void needle__forgotten_make(const needle__forgotten *list, needle__bytes key, needle__forgotten_key *out);

/* NULL unless the key is forgotten. */
const needle__forgotten_key *needle__forgotten_find(const needle__forgotten *list, needle__bytes key);

#endif
