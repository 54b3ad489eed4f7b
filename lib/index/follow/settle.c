#include "index/follow/settle.h"

#include "base/hash.h"
#include "base/system.h"

/* In settle times: how long to wait for a whole listing to settle, and for a pause between removals. */
enum { PATIENCE = 4, LONGEST_WAIT = 8 };

typedef struct needle__sighting {
    uint64_t digest; /* of the URI and the version */
    uint64_t first_ns;
} sighting;

uint64_t needle__settling_digest(const needle__source_file *file)
{
    const needle__identity *identity = &file->identity;
    uint64_t digest = needle__hash(file->uri, strlen(file->uri), identity->size);
    if (identity->tag[0])
        return needle__hash(identity->tag, strlen(identity->tag), digest);
    return needle__hash(&identity->mtime_ns, sizeof identity->mtime_ns, digest);
}

static int compare_digests(const void *left, const void *right)
{
    const sighting *a = left, *b = right;
    return (a->digest > b->digest) - (a->digest < b->digest);
}

static const sighting *find(const sighting *files, size_t count, uint64_t digest)
{
    return count > 0 ? bsearch(&(sighting){digest, 0}, files, count, sizeof *files, compare_digests) : NULL;
}

static bool is_young(const needle__settling *s, const sighting *file)
{
    return file->first_ns > 0 && s->listed_ns - file->first_ns < s->settle_ns;
}

/* A file of the first listing may be of any age, so it has no time, and is never young. */
needle_status needle__settling_observe(needle__settling *s, const needle__source *listing, needle_error *err)
{
    uint64_t now = needle__monotonic_ns();
    size_t count = listing->file_count;
    sighting *files = needle__calloc(count, sizeof *files);
    if (!files)
        return needle__no_memory(err);
    bool first = s->listed_ns == 0, changed = first;
    for (size_t i = 0; i < count; i++) {
        files[i] = (sighting){needle__settling_digest(&listing->files[i]), first ? 0 : now};
        const sighting *known = find(s->files, s->count, files[i].digest);
        if (known)
            files[i] = *known;
        changed |= !known;
    }
    qsort(files, count, sizeof *files, compare_digests);
    for (const sighting *old = s->files; old && old < s->files + s->count; old++) {
        if (find(files, count, old->digest))
            continue;
        changed = true;
        if (!is_young(s, old))
            s->removed_ns = now;
    }
    free(s->files);
    s->files = files;
    s->count = count;
    s->listed_ns = now;
    if (changed)
        s->changed_ns = now;
    if (changed && s->waiting_ns == 0)
        s->waiting_ns = now;
    return NEEDLE_OK;
}

needle__settledness needle__settling_judge(const needle__settling *s)
{
    if (s->listed_ns - s->changed_ns >= s->settle_ns)
        return NEEDLE__SETTLED;
    bool starved = s->listed_ns - s->waiting_ns >= PATIENCE * s->settle_ns;
    bool removing = s->removed_ns > 0 && s->listed_ns - s->removed_ns < 2 * s->settle_ns;
    if (removing && s->listed_ns - s->waiting_ns >= LONGEST_WAIT * s->settle_ns)
        return NEEDLE__SETTLED;
    return starved && !removing ? NEEDLE__PARTLY_SETTLED : NEEDLE__UNSETTLED;
}

bool needle__settling_is_young(const needle__settling *s, const needle__source_file *file)
{
    const sighting *known = find(s->files, s->count, needle__settling_digest(file));
    return !known || is_young(s, known);
}

uint64_t needle__settling_due_ns(const needle__settling *s)
{
    return s->changed_ns + s->settle_ns;
}

void needle__settling_published(needle__settling *s)
{
    s->waiting_ns = needle__settling_judge(s) == NEEDLE__SETTLED ? 0 : s->listed_ns - s->settle_ns;
}

void needle__settling_reset(needle__settling *s)
{
    free(s->files);
    *s = (needle__settling){.settle_ns = s->settle_ns};
}
