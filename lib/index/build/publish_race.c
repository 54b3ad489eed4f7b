#include "index/build/publish_race.h"

#include "base/memory.h"
#include "base/system.h"

/* No writer that still runs takes this long from storing its state to publishing. */
enum { PATIENCE_MINUTES = 5 };

typedef struct {
    const needle__ref *ours;
    int64_t ours_ns, competitor_ns; /* by the store's clock */
    bool rivalled;
} sighting;

static needle_status note_state(void *context, const char *name, const needle__identity *identity,
                                needle_error *err)
{
    (void)err;
    sighting *s = context;
    needle__ref ref;
    if (!needle__ref_parse(name, &ref) || ref.kind != NEEDLE__REF_STATE ||
        ref.generation < s->ours->generation)
        return NEEDLE_OK;
    if (ref.id == s->ours->id) {
        s->ours_ns = identity->mtime_ns;
    } else {
        s->rivalled = true;
        s->competitor_ns = NEEDLE__MAX(s->competitor_ns, identity->mtime_ns);
    }
    return NEEDLE_OK;
}

static needle_status put_text(const needle__update *u, const char *uri, const char *text,
                              needle__put_mode mode, const needle__identity *match, needle_error *err)
{
    return needle__store_put(u->job.store, uri, (needle__bytes){(const uint8_t *)text, strlen(text)}, mode,
                             match, &u->job.control, err);
}

/* Makes a write whose condition is false, of the kind that publishing will use. */
static needle_status break_condition(const needle__update *u, const char *uri, needle_error *err)
{
    needle__identity first = {0};
    NEEDLE__TRY(put_text(u, uri, "first", NEEDLE__PUT_ALWAYS, NULL, err));
    if (!u->base)
        return put_text(u, uri, "refused", NEEDLE__PUT_IF_ABSENT, NULL, err);
    NEEDLE__TRY(needle__store_stat(u->job.store, uri, &first, &u->job.control, err));
    NEEDLE__TRY(put_text(u, uri, "second", NEEDLE__PUT_ALWAYS, NULL, err));
    return put_text(u, uri, "refused", NEEDLE__PUT_IF_MATCH, &first, err);
}

/* The object is named as a plan, so that a sweep removes it if this writer is killed. */
static needle_status try_server(const needle__update *u, bool *obeys, needle_error *err)
{
    needle__ref ref = {.kind = NEEDLE__REF_PLAN, .generation = u->next.generation};
    NEEDLE__TRY(needle__random(&ref.id, sizeof ref.id, err));
    char *uri = needle__index_root_uri(u->index_root, &ref);
    if (!uri)
        return needle__no_memory(err);
    needle_status st = break_condition(u, uri, err);
    free(uri);
    needle__index_root_discard(u->index_root, &ref);
    *obeys = st == NEEDLE_ECONFLICT;
    return *obeys ? NEEDLE_OK : st;
}

needle_status needle__update_check_registry(const needle__update *u, needle_error *err)
{
    needle__identity now;
    needle_status st = needle__store_stat(u->job.store, u->index_root->registry, &now, &u->job.control, err);
    if (st != NEEDLE_OK && st != NEEDLE_ENOTFOUND)
        return st;
    if (u->base ? st == NEEDLE_OK && needle__identity_equal(&now, &u->base->identity) : st != NEEDLE_OK)
        return NEEDLE_OK;
    return needle__update_lost(u, err);
}

needle_status needle__update_check_race(const needle__update *u, needle_error *err)
{
    if (needle__uri_is_local(u->index_root->root))
        return NEEDLE_OK;
    sighting s = {.ours = &u->next.state};
    bool listed = needle__store_list(u->job.store, u->index_root->objects, note_state, &s, &u->job.control,
                                     NULL) == NEEDLE_OK;
    if (listed && !s.rivalled)
        return NEEDLE_OK;
    bool obeys;
    NEEDLE__TRY(try_server(u, &obeys, err));
    if (obeys)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__update_check_registry(u, err));
    if (listed && s.competitor_ns < s.ours_ns - PATIENCE_MINUTES * 60000000000LL)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECONFLICT,
                        "another writer may be publishing the index at %s, and the store ignores conditional "
                        "writes; try again, or in %d minutes if that writer was killed",
                        u->index_root->root, PATIENCE_MINUTES);
}
