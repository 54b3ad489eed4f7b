#include "index/maintenance/digest_check.h"

#include "base/memory.h"
#include "index/build/file_indexer.h"

/* All rows of a posting have one key, so its last range speaks for it. */
typedef struct {
    const needle__bytes *keys;
    needle__found *next, *end; /* one file's postings by that range, without those that the scan has passed */
} file_check;

static int compare_rows(const void *left, const void *right)
{
    const needle__found *a = left, *b = right;
    return (a->posting.last.first > b->posting.last.first) - (a->posting.last.first < b->posting.last.first);
}

static needle_status check_rows(void *context, needle__bytes key, needle__row_range rows, bool *stop,
                                needle_error *err)
{
    (void)err;
    file_check *c = context;
    while (c->next < c->end && c->next->posting.last.first < rows.first)
        c->next++;
    for (needle__found *p = c->next; p < c->end && p->posting.last.first < rows.first + rows.count; p++)
        p->unconfirmed &= needle__bytes_compare(key, c->keys[p->key]) != 0;
    *stop = c->next == c->end;
    return NEEDLE_OK;
}

static needle_status is_as_indexed(const needle__update *u, const needle__found *found, bool *out,
                                   needle_error *err)
{
    needle__file_entry entry;
    needle__identity was, is;
    needle_error why;
    *out = false;
    if (u->members[found->fragment].marks[found->posting.file].dropped)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__fragment_file(u->base->fragments[found->fragment], found->posting.file, &entry,
                                      &u->job.control, err));
    needle__fragment_file_identity(&entry, &was);
    needle_status st = needle__store_stat(u->job.store, entry.uri, &is, &u->job.control, &why);
    *out = st == NEEDLE_OK && needle__identity_equal(&was, &is);
    return st == NEEDLE_OK || st == NEEDLE_ENOTFOUND ? NEEDLE_OK : needle__fail(err, st, "%s", why.message);
}

/* Leaves `unconfirmed` set in the postings of other keys, or in all that had it if *readable is cleared. */
static needle_status check_file(const needle__update *u, file_check c, bool *readable, needle_error *err)
{
    bool any = false;
    for (const needle__found *p = c.next; p < c.end; p++)
        any |= p->unconfirmed;
    if (!any)
        return NEEDLE_OK;
    NEEDLE__TRY(is_as_indexed(u, c.next, readable, err));
    if (!*readable)
        return NEEDLE_OK;
    qsort(c.next, (size_t)(c.end - c.next), sizeof *c.next, compare_rows);
    return needle__file_indexer_keys(&u->rules, u->job.store, u->base->fragments[c.next->fragment],
                                     c.next->posting.file, check_rows, &c, &u->job.control, err);
}

needle_status needle__digests_check(const needle__update *u, const needle__bytes *keys,
                                    needle__found_list *found, needle_error *err)
{
    size_t kept = 0;
    for (size_t first = 0, end; first < found->count; first = end) {
        end = needle__probe_end_of_file(found, first);
        bool readable = true;
        NEEDLE__TRY(
            check_file(u, (file_check){keys, found->items + first, found->items + end}, &readable, err));
        for (size_t i = first; i < end; i++) {
            if (!found->items[i].unconfirmed || !readable)
                found->items[kept++] = found->items[i];
        }
    }
    found->count = kept;
    return NEEDLE_OK;
}
