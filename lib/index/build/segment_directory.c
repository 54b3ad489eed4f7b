#include "index/build/segment_directory.h"

#include <assert.h>

enum { ENTRIES_A_BUCKET = 8 };

static void end_posting(needle__segment_directory *d)
{
    d->body.size = 0;
    needle__posting_encode(d->row_ranges, d->range_count, &d->body);
    d->postings.failed |=
        d->body.failed ||
        !needle__posting_append(d->file - d->posting_file, needle__buf_bytes(&d->body), &d->postings);
    d->posting_file = d->file;
    d->range_count = 0;
}

static void end_entry(needle__segment_directory *d)
{
    end_posting(d);
    needle__buf_append(&d->entries, &d->hash, sizeof d->hash);
    needle__buf_varint(&d->entries, d->rows - d->entry_row);
    needle__buf_sized(&d->entries, d->postings.data, d->postings.size);
    d->entries.failed |= d->postings.failed;
    d->entry_count++;
    d->entry_row = d->rows;
    d->postings.size = 0;
    d->posting_file = 0;
}

/* A row comes twice if two of its keys have one hash. It then starts a posting of its own. */
void needle__segment_directory_add(needle__segment_directory *d, uint32_t hash, uint32_t file, uint64_t row)
{
    if (d->rows == 0) {
        d->first_hash = hash;
    } else if (hash != d->hash) {
        assert(hash > d->hash);
        end_entry(d);
    } else {
        assert(file >= d->file && d->range_count > 0);
        needle__row_range *last = &d->row_ranges[d->range_count - 1];
        if (file == d->file && row == last->first + last->count) {
            last->count++;
            d->rows++;
            return;
        }
        if (file != d->file || row < last->first + last->count || d->range_count == NEEDLE__DIRECTORY_RANGES)
            end_posting(d);
    }
    d->row_ranges[d->range_count++] = (needle__row_range){row, 1};
    d->hash = hash;
    d->file = file;
    d->rows++;
}

/* Appends buckets that start at `start`, until there are `count` of them. */
static void fill_buckets(needle__segment_directory *d, uint64_t count, needle__segment_bucket start)
{
    while (!d->buckets.failed && d->buckets.size < count * sizeof start)
        needle__buf_append(&d->buckets, &start, sizeof start);
}

needle_status needle__segment_directory_finish(needle__segment_directory *d, needle__segment_record *record,
                                               needle_error *err)
{
    assert(d->rows > 0);
    end_entry(d);
    NEEDLE__TRY(needle__buf_status(&d->entries, err));
    uint64_t buckets = d->entry_count / ENTRIES_A_BUCKET + 2;
    record->first_hash = d->first_hash;
    record->last_hash = d->hash;
    record->rows = d->rows;
    record->entries.size = d->entries.size;
    record->buckets.size = buckets * sizeof(needle__segment_bucket);

    needle__segment_entry entry = {0};
    needle__bytes in = needle__buf_bytes(&d->entries);
    for (uint64_t offset = 0; needle__segment_next_entry(&in, &entry); offset = d->entries.size - in.left)
        fill_buckets(d, needle__segment_bucket_of(record, entry.hash) + 1,
                     (needle__segment_bucket){offset, entry.first_row});
    fill_buckets(d, buckets, (needle__segment_bucket){d->entries.size, d->rows});
    return needle__buf_status(&d->buckets, err);
}

void needle__segment_directory_release(needle__segment_directory *d)
{
    needle__buf_release(&d->entries);
    needle__buf_release(&d->buckets);
    needle__buf_release(&d->postings);
    needle__buf_release(&d->body);
    *d = (needle__segment_directory){0};
}
