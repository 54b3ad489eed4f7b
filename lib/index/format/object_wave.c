#include "index/format/object_wave.h"

#include <errno.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    PAGE = NEEDLE__OBJECT_PAGE,
    CHUNK = 16 * PAGE, /* the least that is fetched */
    CHUNKS_A_READ = 32,
    CHUNKS_A_ROUND = 256
};

typedef struct {
    const needle__object *object;
    uint64_t number;
} chunk;

static needle_status write_at(const needle__object *object, const needle__read *read, needle_error *err)
{
    if (object->mirror_fd < 0) {
        memcpy((uint8_t *)object->base + read->offset, read->buffer, read->size);
        return NEEDLE_OK;
    }
    for (size_t done = 0; done < read->size;) {
        ssize_t wrote = pwrite(object->mirror_fd, (const char *)read->buffer + done, read->size - done,
                               (off_t)(read->offset + done));
        if (wrote < 0 && errno != EINTR)
            return needle__fail_errno(err, errno, "cannot write the local mirror of %s", object->uri);
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return NEEDLE_OK;
}

/* Only bytes that match their checksums reach a mirror, since others may be reading the same pages. */
static needle_status keep_pages(const needle__object *object, const needle__read *pages,
                                const needle__read *checksums, needle_error *err)
{
    for (size_t at = 0; at < pages->size; at += PAGE) {
        uint64_t sum =
            needle__page_checksum((const uint8_t *)pages->buffer + at, NEEDLE__MIN(pages->size - at, PAGE),
                                  (pages->offset + at) / PAGE);
        if (sum != needle__load64((const uint8_t *)checksums->buffer + at / PAGE * 8))
            return needle__object_damaged(object, "a checksum does not match", err);
    }
    NEEDLE__TRY(write_at(object, pages, err));
    return write_at(object, checksums, err);
}

/* One round trip for up to CHUNKS_A_ROUND chunks in order. Each span of neighbouring chunks takes two reads:
 * its pages and its checksums. */
static needle_status fetch(const chunk *chunks, size_t count, const needle__control *control,
                           needle_error *err)
{
    const needle__object *owners[CHUNKS_A_ROUND];
    needle__read *reads = needle__calloc(2 * count, sizeof *reads);
    uint8_t *memory = needle__malloc(count * (CHUNK + CHUNK / PAGE * 8)), *next = memory;
    needle_status st = reads && memory ? NEEDLE_OK : needle__no_memory(err);
    size_t span_count = 0;
    for (size_t first = 0, end; st == NEEDLE_OK && first < count; first = end, span_count++) {
        const needle__object *object = owners[span_count] = chunks[first].object;
        for (end = first + 1; end < count && end - first < CHUNKS_A_READ && chunks[end].object == object &&
                              chunks[end].number == chunks[end - 1].number + 1;)
            end++;
        uint64_t offset = chunks[first].number * CHUNK;
        size_t size = NEEDLE__MIN((end - first) * CHUNK, object->data_size - offset);
        size_t sums = (size + PAGE - 1) / PAGE * 8;
        reads[2 * span_count] = (needle__read){object->uri, NULL, offset, size, .buffer = next};
        reads[2 * span_count + 1] = (needle__read){object->uri, NULL, object->data_size + offset / PAGE * 8,
                                                   sums, .buffer = next + size};
        next += size + sums;
    }
    if (st == NEEDLE_OK)
        st = needle__store_read(chunks[0].object->remote, reads, 2 * span_count, NULL, control, err);
    if (st == NEEDLE_ESTALE || st == NEEDLE_ENOTFOUND)
        st =
            needle__error_prefix(err, NEEDLE_ENOTFOUND,
                                 "a file of the index is gone; if the index has changed, refresh the handle");
    for (size_t i = 0; st == NEEDLE_OK && i < span_count; i++)
        st = keep_pages(owners[i], &reads[2 * i], &reads[2 * i + 1], err);
    free(memory);
    free(reads);
    return st;
}

void needle__object_wave_want(needle__object_wave *wave, const needle__object *object, uint64_t offset,
                              uint64_t size)
{
    if (size == 0 || offset > object->data_size || size > object->data_size - offset)
        return;
    if (!object->remote) {
        for (uint64_t at = 0; at < size && at < 512; at += 64)
            __builtin_prefetch(object->base + offset + at);
        return;
    }
    for (uint64_t page = offset / PAGE; page <= (offset + size - 1) / PAGE; page++) {
        if (!needle__object_check_page(object, page)) {
            needle__buf_append(&wave->chunks, &(chunk){object, page * PAGE / CHUNK}, sizeof(chunk));
            page |= CHUNK / PAGE - 1;
        }
    }
}

static int compare_chunks(const void *left, const void *right)
{
    const chunk *a = left, *b = right;
    if (a->object != b->object)
        return (uintptr_t)a->object < (uintptr_t)b->object ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

needle_status needle__object_wave_run(needle__object_wave *wave, const needle__control *control,
                                      needle_error *err)
{
    needle_status st = needle__buf_status(&wave->chunks, err);
    chunk *chunks = (chunk *)(void *)wave->chunks.data;
    size_t wanted = wave->chunks.size / sizeof *chunks, count = 0;
    if (wanted > 1)
        qsort(chunks, wanted, sizeof *chunks, compare_chunks);
    for (size_t i = 0; i < wanted; i++) {
        if (count == 0 || compare_chunks(&chunks[count - 1], &chunks[i]) != 0)
            chunks[count++] = chunks[i];
    }
    for (size_t first = 0; st == NEEDLE_OK && first < count; first += CHUNKS_A_ROUND)
        st = fetch(chunks + first, NEEDLE__MIN(count - first, CHUNKS_A_ROUND), control, err);
    needle__buf_release(&wave->chunks);
    return st;
}

needle_status needle__object_wave_fetch_all(const needle__object *object, const needle__control *control,
                                            needle_error *err)
{
    needle__object_wave wave = {0};
    for (uint64_t number = 0; number * CHUNK < object->data_size; number++)
        needle__buf_append(&wave.chunks, &(chunk){object, number}, sizeof(chunk));
    return needle__object_wave_run(&wave, control, err);
}
