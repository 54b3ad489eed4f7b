#include "parquet/page/window.h"

#include <assert.h>

#include "base/counters.h"
#include "base/memory.h"
#include "parquet/map/checksum.h"

enum { DECOMPRESS_AHEAD = 1024 }; /* keeps a walk over short values from resuming the codec for each */

void needle__page_loader_close(needle__page_loader *loader)
{
    needle__cache_unpin(loader->cached);
    loader->cached = NULL;
    loader->block_end = 0;
    loader->ref.page = NULL;
}

void needle__page_loader_open(needle__page_loader *loader, needle__page_input *input, needle__page_ref ref,
                              bool whole, bool dictionary)
{
    needle__page_loader_close(loader);
    loader->window =
        (needle__window){.data = (const uint8_t *)"", .size = ref.page->raw_size, .loader = loader};
    loader->input = input;
    loader->ref = ref;
    loader->dictionary = dictionary;
    loader->whole = whole;
    loader->whole_bytes = NULL;
}

void needle__page_loader_release(needle__page_loader *loader)
{
    needle__page_loader_close(loader);
    needle__decompressor_release(&loader->decompressor);
    needle__buf_release(&loader->raw);
    needle__buf_release(&loader->stored);
}

static needle_status damaged_map(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "the index's map of it is damaged");
}

static bool lies_in_page(const needle__page_loader *l, const needle__block *block)
{
    return (uint64_t)block->stored_offset + needle__block_size(block) <= l->ref.page->stored_size;
}

static needle_status read_into_stored(needle__page_loader *l, size_t offset, size_t size, const uint8_t **out,
                                      needle_error *err)
{
    l->stored.size = 0;
    if (!needle__buf_reserve(&l->stored, size))
        return needle__no_memory(err);
    return l->input->read(l->input, l->ref.page->offset + offset, size, l->stored.data, out, err);
}

/* Finds some of the page's stored bytes. They may be put in `room`, if there is one. */
static needle_status find_stored(needle__page_loader *l, size_t offset, size_t size, uint8_t *room,
                                 const uint8_t **out, needle_error *err)
{
    const needle__page *page = l->ref.page;
    if (!l->whole)
        return room ? l->input->read(l->input, page->offset + offset, size, room, out, err)
                    : read_into_stored(l, offset, size, out, err);
    if (!l->whole_bytes) {
        const uint8_t *all;
        NEEDLE__TRY(read_into_stored(l, 0, page->stored_size, &all, err));
        if (page->flags & NEEDLE__PAGE_CRC)
            NEEDLE__TRY(needle__crc_check(all, page->stored_size, page->checksum, err));
        l->whole_bytes = all;
    }
    *out = l->whole_bytes + offset;
    return NEEDLE_OK;
}

/* Finds whole extents of a block, from `start` bytes into it, and checks them. */
static needle_status find_checked(needle__page_loader *l, const needle__block *block, size_t start,
                                  size_t size, uint8_t *room, const uint8_t **out, needle_error *err)
{
    size_t number = (size_t)(block - l->ref.blocks);
    assert(number < l->ref.page->block_count);
    assert(start + size <= needle__block_size(block));
    __builtin_prefetch(needle__block_checksums(l->ref, number));
    NEEDLE__TRY(find_stored(l, block->stored_offset + start, size, room, out, err));
    if (!(l->ref.page->flags & NEEDLE__PAGE_CHECKSUMS))
        return NEEDLE_OK;
    return needle__checksums_check(l->ref, number, start, (needle__bytes){*out, size}, err);
}

static needle_status copy_stored(needle__page_loader *l, const needle__block *block, size_t start,
                                 size_t size, uint8_t *to, needle_error *err)
{
    const uint8_t *bytes;
    NEEDLE__TRY(find_checked(l, block, start, size, to, &bytes, err));
    if (bytes != to)
        memcpy(to, bytes, size);
    return NEEDLE_OK;
}

static needle_status find_block(needle__page_loader *l, const needle__block *block, needle__bytes *out,
                                needle_error *err)
{
    if (!lies_in_page(l, block))
        return damaged_map(err);
    out->left = needle__block_size(block);
    return find_checked(l, block, 0, out->left, NULL, &out->next, err);
}

static needle_status start_codec(needle__page_loader *l, const needle__block *block, uint8_t *to, size_t size,
                                 needle_error *err)
{
    size_t number = (size_t)(block - l->ref.blocks);
    needle__bytes in = {(const uint8_t *)"", 0};
    l->next_link = needle__block_continues(l->ref, number + 1) ? number : SIZE_MAX;
    if (l->next_link == SIZE_MAX)
        NEEDLE__TRY(find_block(l, block, &in, err));
    return needle__decompress_start(&l->decompressor, l->ref.page->codec, needle__block_kind_of(block), in,
                                    to, size, err);
}

/* Makes the raw bytes of the started block or chain ready, up to `wanted` bytes from its start. `ahead` more
 * are made ready if that takes no read. */
static needle_status decompress(needle__page_loader *l, const needle__block *first, size_t wanted,
                                size_t ahead, needle_error *err)
{
    needle__decompressor *d = &l->decompressor;
    if (l->next_link == SIZE_MAX)
        return needle__decompress(d, wanted + ahead, err);
    for (; d->done < NEEDLE__MIN(wanted, d->size); l->next_link++) {
        assert(l->next_link < l->ref.page->block_count); /* the chain's last block made all of it ready */
        needle__bytes in;
        NEEDLE__TRY(find_block(l, &l->ref.blocks[l->next_link], &in, err));
        NEEDLE__TRY(needle__decompress_chained(
            d, in, needle__block_end(l->ref, l->next_link) - first->raw_offset, err));
    }
    return NEEDLE_OK;
}

/* The cache takes a block or chain only whole, which may cost far more than the part that is needed. Where
 * bytes are fetched ahead, the plan has decided about a chain (read/byte_ranges.c). */
static bool is_worth_caching(const needle__page_loader *l, const needle__block *block,
                             const needle__cache_key *key, size_t size)
{
    if (!l->input->holds)
        return needle__cache_wants(l->input->cache, key, size);
    const needle__block *last = &l->ref.blocks[needle__chain_last(l->ref, (size_t)(block - l->ref.blocks))];
    size_t stored = (size_t)last->stored_offset + needle__block_size(last) - block->stored_offset;
    return last == block || l->dictionary || l->whole || l->input->holds(l->input, key->offset, stored);
}

/* Pins the whole block or chain in the cache, unless the cache will not have it. */
static needle_status load_cached(needle__page_loader *l, const needle__block *block, size_t size,
                                 needle_error *err)
{
    needle__cache_key key = l->input->key;
    key.offset = l->ref.page->offset + block->stored_offset;
    l->cached = needle__cache_find(l->input->cache, &key);
    if (!l->cached && l->input->find_evicted)
        l->cached = l->input->find_evicted(l->input, &key);
    if (l->cached && l->cached->size == size) {
        needle__counter_add(NEEDLE__COUNT_BLOCK_CACHE_HITS, 1);
        if (l->input->traffic)
            __atomic_fetch_add(&l->input->traffic->cache_hits, 1, __ATOMIC_RELAXED);
        return NEEDLE_OK;
    }
    needle__cache_unpin(l->cached);
    bool wanted = is_worth_caching(l, block, &key, size);
    l->cached = wanted ? needle__cache_reserve(l->input->cache, size) : NULL;
    if (!l->cached)
        return NEEDLE_OK;

    if (needle__block_kind_of(block) == NEEDLE__BLOCK_RAW) {
        NEEDLE__TRY(copy_stored(l, block, 0, size, l->cached->data, err));
    } else {
        NEEDLE__TRY(start_codec(l, block, l->cached->data, size, err));
        NEEDLE__TRY(decompress(l, block, size, 0, err));
    }
    needle__cache_publish(l->input->cache, &key, l->cached, l->dictionary);
    return NEEDLE_OK;
}

/* Moves on to the block that holds raw offset `at`. The window keeps its bytes from `keep` up to there. */
static needle_status enter_block(needle__page_loader *l, size_t keep, size_t at, needle_error *err)
{
    needle__window *w = &l->window;
    assert(keep <= at);
    size_t found = NEEDLE__BLOCK_SEARCH(l->ref, raw_offset, at);
    size_t index = needle__chain_first(l->ref, found);
    size_t end = needle__block_end(l->ref, needle__chain_last(l->ref, found));
    const needle__block *block = &l->ref.blocks[index];
    size_t size = end - block->raw_offset, kept = at - keep;
    bool raw = needle__block_kind_of(block) == NEEDLE__BLOCK_RAW;
    if (at < block->raw_offset || at >= end || end > w->size || (raw && needle__block_size(block) != size) ||
        (kept > 0 && at != block->raw_offset) || !lies_in_page(l, block))
        return damaged_map(err);

    needle__cache_unpin(l->cached);
    l->cached = NULL;
    l->block_end = 0;
    if (l->input->cache)
        NEEDLE__TRY(load_cached(l, block, size, err));

    /* A cached block is its own window, unless a value straddles its start. */
    if (l->cached && kept == 0) {
        *w = (needle__window){l->cached->data, block->raw_offset, end, w->size, w->ahead, l};
    } else {
        l->decompressing = !raw && !l->cached;
        l->raw.size = kept;
        if (!needle__buf_reserve(&l->raw, size))
            return needle__no_memory(err);
        w->data = l->raw.data;
        size_t start = l->decompressing ? 0 : at - block->raw_offset, stop = start;
        needle__extents_cover(l->ref.page, size, &start, &stop);
        w->end = block->raw_offset + start;
        w->start = w->end - kept;
        if (l->decompressing)
            NEEDLE__TRY(start_codec(l, block, l->raw.data + kept, size, err));
    }
    l->block = index;
    l->block_end = end;
    return NEEDLE_OK;
}

/* Extends the window toward `wanted`, within its block. */
static needle_status fill(needle__page_loader *l, size_t wanted, needle_error *err)
{
    needle__window *w = &l->window;
    const needle__block *block = &l->ref.blocks[l->block];
    assert(block->raw_offset <= w->end && w->end < l->block_end);
    assert(w->end < wanted);
    assert(w->data == l->raw.data); /* a cached block that serves as the window is whole already */
    size_t inside = w->end - block->raw_offset;
    if (l->decompressing) {
        needle_status st =
            decompress(l, block, wanted - block->raw_offset, NEEDLE__MIN(w->ahead, DECOMPRESS_AHEAD), err);
        w->end = block->raw_offset + l->decompressor.done;
        return st;
    }
    size_t stop = NEEDLE__MIN(wanted + w->ahead, l->block_end) - block->raw_offset;
    needle__extents_cover(l->ref.page, l->block_end - block->raw_offset, &inside, &stop);
    size_t size = stop - inside;
    assert(block->raw_offset + inside == w->end); /* the window ends where an extent does */
    assert(w->end - w->start + size <= l->raw.capacity);
    uint8_t *to = l->raw.data + (w->end - w->start);
    if (l->cached)
        memcpy(to, l->cached->data + inside, size);
    else
        NEEDLE__TRY(copy_stored(l, block, inside, size, to, err));
    w->end += size;
    return NEEDLE_OK;
}

/* Moves the window's bytes from `keep` on to the front of the loader's own buffer. */
static bool retain(needle__page_loader *l, size_t keep)
{
    needle__window *w = &l->window;
    assert(w->start <= keep && keep <= w->end);
    size_t kept = w->end - keep;
    bool own = w->data == l->raw.data;
    l->raw.size = 0;
    if (!own && !needle__buf_reserve(&l->raw, kept))
        return false;
    if (!own || keep > w->start)
        memmove(l->raw.data, w->data + (keep - w->start), kept);
    w->data = l->raw.data;
    w->start = keep;
    return true;
}

static needle_status slide(needle__page_loader *l, size_t offset, size_t wanted, needle_error *err)
{
    needle__window *w = &l->window;
    bool reachable = offset >= w->start && offset < l->block_end && (l->decompressing || offset <= w->end);
    if (!reachable)
        NEEDLE__TRY(enter_block(l, offset, offset, err));
    while (w->end < wanted) {
        if (w->end < l->block_end)
            NEEDLE__TRY(fill(l, wanted, err));
        else if (retain(l, offset))
            NEEDLE__TRY(enter_block(l, offset, w->end, err));
        else
            return needle__no_memory(err);
    }
    assert(w->start <= offset && wanted <= w->end);
    assert(w->end <= l->block_end && l->block_end <= w->size);
    return NEEDLE_OK;
}

/* Names the later blocks of some raw bytes too, so that a long value does not take a round for each. */
static needle_status ask_for_rest(const needle__page_loader *l, size_t offset, size_t size, needle_error *err)
{
    size_t first = needle__chain_first(l->ref, NEEDLE__BLOCK_SEARCH(l->ref, raw_offset, offset));
    size_t last = NEEDLE__BLOCK_SEARCH(l->ref, raw_offset, offset + size - 1);
    if (l->input->cache && l->dictionary) /* which it takes whole */
        last = needle__chain_last(l->ref, last);
    for (size_t b = first + 1; b <= last; b++) {
        const needle__block *block = &l->ref.blocks[b];
        const uint8_t *unused;
        needle_status st = l->input->read(l->input, l->ref.page->offset + block->stored_offset,
                                          needle__block_size(block), NULL, &unused, err);
        if (st != NEEDLE_OK && st != NEEDLE__NEED_MORE)
            return st;
    }
    return NEEDLE__NEED_MORE;
}

needle_status needle__window_slide(needle__window *window, size_t offset, size_t size, needle_error *err)
{
    needle__page_loader *l = window->loader;
    if (!l || offset > window->size || size > window->size - offset)
        return needle__fail(err, NEEDLE_ECORRUPT, "its values run past its end");
    assert(l->ref.page && window == &l->window); /* the page is open, and the loader has not moved */
    needle_status st = size > 0 ? slide(l, offset, offset + size, err) : NEEDLE_OK;
    if (st == NEEDLE__NEED_MORE && !l->whole)
        st = ask_for_rest(l, offset, size, err);
    /* A chain that lacks its next block keeps its place, or each later request would decompress it again. */
    bool paused = st == NEEDLE__NEED_MORE && l->block_end > 0 && l->decompressing;
    if ((st != NEEDLE_OK && !paused) || size == 0) {
        window->data = (const uint8_t *)"";
        window->start = window->end = offset;
        l->block_end = 0;
    }
    return st;
}

needle_status needle__window_varint(needle__window *window, size_t *offset, uint64_t *out, needle_error *err)
{
    *out = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t *byte;
        NEEDLE__TRY(needle__window_need(window, (*offset)++, 1, &byte, err));
        *out |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return NEEDLE_OK;
    }
    return needle__fail(err, NEEDLE_ECORRUPT, "it holds a number that is too long");
}
