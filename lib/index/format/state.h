/* Reading the state object, which holds all that can change about fragments after they are written.
 *
 * A mask is rows of a file that are hidden. A mark is the record that holds a file's masks, or that drops
 * the whole file. Rows that a table has deleted are masked apart from the rows of forgotten keys, because
 * a rollback of the table can bring deleted rows back. Forgotten keys are kept as salted digests. */
#ifndef NEEDLE_INDEX_FORMAT_STATE_H
#define NEEDLE_INDEX_FORMAT_STATE_H

#include "base/arena.h"
#include "base/digest.h"
#include "index/format/posting.h"
#include "index/format/postings.h"

typedef struct {
    bool dropped;
    bool unchecked;   /* a forgotten key's digest has matched rows that could not be read to confirm it */
    uint64_t deletes; /* the source's digest of the deletes that gave `deleted` */
    needle__row_ranges deleted;
    needle__row_ranges forgotten;
} needle__mark;

enum { NEEDLE__MARK_DROPPED = 1, NEEDLE__MARK_UNCHECKED = 2 };

/* A mark as it is stored. Marks are in order of fragment and file. The two spans are measured in row
 * ranges, from the start of the section of masks. */
typedef struct {
    uint64_t fragment; /* the id of its first object */
    uint64_t file;
    uint64_t flags; /* NEEDLE__MARK_* */
    uint64_t deletes;
    needle__span deleted;
    needle__span forgotten;
} needle__stored_mark;

int needle__state_compare_marks(const void *left, const void *right);

typedef struct {
    needle__object object;
    needle__section marks, masks;
} needle__state;

/* Finds the sections of a state whose object is mapped. */
needle_status needle__state_load(needle__state *state, const needle__control *control, needle_error *err);

/* Reads a file's mark, which is {0} if it has none. If `wave` is not NULL, the masks are only added to the
 * wave, and stay empty in *out. */
needle_status needle__state_mark(const needle__state *state, uint64_t fragment, uint64_t file,
                                 needle__mark *out, needle__object_wave *wave, const needle__control *control,
                                 needle_error *err);

/* Removes the rows of both masks from *row_ranges. The result may live in `arena`. */
needle_status needle__mark_apply(const needle__mark *mark, needle__row_ranges *row_ranges,
                                 needle__arena *arena, needle_error *err);

enum { NEEDLE__HIDDEN_KEY_SIZE = 16 }; /* the bytes of a digest that are its key in NEEDLE__TABLE_HIDDEN */

/* A forgotten key as it is stored. The list is in memcmp order. The filter is 24 bits of a fast hash,
 * which rules most keys out without computing their HMAC. */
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

/* The list's entry for a key, or NULL if the key is not forgotten. */
const needle__forgotten_key *needle__forgotten_find(const needle__forgotten *list, needle__bytes key);

#endif
