/* Deciding whether a fragment stores digests of its keys (format/postings.h). That pays where keys are long,
 * and nearly each has one row in all: the keys are then most of the index, and a lookup has few rows to
 * confirm. */
#ifndef NEEDLE_INDEX_BUILD_DIGEST_CHOICE_H
#define NEEDLE_INDEX_BUILD_DIGEST_CHOICE_H

#include "base/bytes.h"

enum { NEEDLE__TALLY_REGISTERS = 4096, NEEDLE__TALLY_LEAD_BYTES = 64 };

/* A fragment of fewer postings keeps whole keys. */
enum { NEEDLE__FEWEST_DIGESTS = 1024 };

/* What has been seen of the postings of a table. {0} has seen none. */
typedef struct {
    uint64_t postings;
    uint64_t single_rows; /* postings of one row */
    uint64_t key_bytes;
    uint8_t lead[NEEDLE__TALLY_LEAD_BYTES]; /* what all keys start with */
    size_t lead_size;
    uint8_t registers[NEEDLE__TALLY_REGISTERS]; /* a HyperLogLog of the keys */
} needle__key_tally;

void needle__key_tally_add(needle__key_tally *tally, needle__bytes key, uint64_t hash, uint64_t rows);
void needle__key_tally_merge(needle__key_tally *into, const needle__key_tally *other);

/* `ranges` is the number of objects over which the fragment's keys are spread. */
bool needle__key_tally_wants_digests(const needle__key_tally *tally, uint64_t ranges);

#endif
