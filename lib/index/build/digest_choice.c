#include "index/build/digest_choice.h"

#include <math.h>

#include "base/memory.h"

/* A shorter key is no text, or compresses to little more than its digest. */
enum { SHORTEST_KEY = 10, FEWEST_OWN_BYTES = 7 };

static const double unique_share = 0.8;

static void share_lead(needle__key_tally *tally, needle__bytes key)
{
    if (tally->postings == 0) {
        tally->lead_size = NEEDLE__MIN(key.left, sizeof tally->lead);
        for (size_t i = 0; i < tally->lead_size; i++)
            tally->lead[i] = key.next[i];
    }
    size_t same = 0;
    while (same < NEEDLE__MIN(tally->lead_size, key.left) && tally->lead[same] == key.next[same])
        same++;
    tally->lead_size = same;
}

/* The high bits of a hash choose its object, so the tally uses the low ones. */
void needle__key_tally_add(needle__key_tally *tally, needle__bytes key, uint64_t hash, uint64_t rows)
{
    share_lead(tally, key);
    tally->postings++;
    tally->single_rows += rows == 1;
    tally->key_bytes += key.left;
    uint8_t *seen = &tally->registers[hash % NEEDLE__TALLY_REGISTERS];
    uint8_t rank = (uint8_t)(1 + __builtin_ctzll(hash / NEEDLE__TALLY_REGISTERS | UINT64_C(1) << 40));
    *seen = NEEDLE__MAX(*seen, rank);
}

void needle__key_tally_merge(needle__key_tally *into, const needle__key_tally *other)
{
    if (other->postings == 0)
        return;
    share_lead(into, (needle__bytes){other->lead, other->lead_size});
    into->postings += other->postings;
    into->single_rows += other->single_rows;
    into->key_bytes += other->key_bytes;
    for (size_t i = 0; i < NEEDLE__TALLY_REGISTERS; i++)
        into->registers[i] = NEEDLE__MAX(into->registers[i], other->registers[i]);
}

/* Flajolet and others, "HyperLogLog" (2007), with its correction for small counts. */
static double distinct_keys(const needle__key_tally *tally)
{
    double size = NEEDLE__TALLY_REGISTERS, sum = 0, empty = 0;
    for (size_t i = 0; i < NEEDLE__TALLY_REGISTERS; i++) {
        sum += 1 / (double)(UINT64_C(1) << tally->registers[i]);
        empty += tally->registers[i] == 0;
    }
    double estimate = 0.7213 * size * size / sum;
    return estimate < 2.5 * size && empty > 0 ? size * log(size / empty) : estimate;
}

bool needle__key_tally_wants_digests(const needle__key_tally *tally, uint64_t ranges)
{
    if (tally->postings * ranges < NEEDLE__FEWEST_DIGESTS)
        return false;
    uint64_t key_size = tally->key_bytes / tally->postings;
    double enough = unique_share * (double)tally->postings;
    return key_size >= SHORTEST_KEY && key_size >= tally->lead_size + FEWEST_OWN_BYTES &&
           (double)tally->single_rows >= enough && distinct_keys(tally) >= enough;
}
