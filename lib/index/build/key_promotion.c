#include "index/build/key_promotion.h"

#include "base/memory.h"
#include "index/build/key_checks.h"

enum { SHOWN_BYTES = 80 };

/* The columns of one table of postings: the key's, or a dimension's. */
typedef struct {
    size_t count;
    const needle__field *was[NEEDLE__MAX_KEY_PARTS];
    const needle__field *now[NEEDLE__MAX_KEY_PARTS];
    const needle__indexed_column *respelled; /* NULL, or one whose new type spells some values differently */
    needle__buf text;
    needle__buf key;
} promotion;

static needle_status check_key(void *context, needle__bytes key, needle__bytes value, needle_error *err)
{
    (void)value;
    promotion *p = context;
    p->text.size = p->key.size = 0;
    NEEDLE__TRY(needle__key_format(p->was, p->count, key, &p->text, err));
    needle_text text = {needle__buf_string(&p->text), p->text.size};
    NEEDLE__TRY(needle__buf_status(&p->text, err));
    needle_status st = needle__key_parse(p->now, p->count, text, &p->key, NULL);
    if (st == NEEDLE_ENOMEM || p->key.failed)
        return needle__no_memory(err);
    if (st == NEEDLE_OK && needle__bytes_compare(needle__buf_bytes(&p->key), key) == 0)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "the %s \"%s\" has changed to a type in which \"%.*s\" would not find its rows; "
                        "build a new index, and look keys up as its rows spell them",
                        needle__settings_role_name(p->respelled->role), p->respelled->name,
                        (int)NEEDLE__MIN(text.size, SHOWN_BYTES), text.data);
}

static needle_status check_keys(const needle__update *u, size_t table, promotion *p, needle_error *err)
{
    for (size_t i = 0; i < u->base->registry.fragment_count; i++) {
        const needle__fragment *fragment = u->base->fragments[i];
        for (size_t object = 0; object < fragment->object_count; object++) {
            const needle__postings *postings = needle__fragment_table(fragment, object, table);
            if (postings->digests)
                return needle__fail(
                    err, NEEDLE_EUNSUPPORTED,
                    "the key column \"%s\" has changed to a type that spells keys differently; "
                    "build a new index",
                    p->respelled->name);
            if (postings->block_count > 0)
                NEEDLE__TRY(needle__postings_walk(postings, 0, postings->block_count - 1, NEEDLE__EVICT_PAGES,
                                                  check_key, p, &u->job.control, err));
        }
    }
    return NEEDLE_OK;
}

/* Follows `count` of the settings' columns from `first` on, which make the keys of one table of postings. */
static needle_status follow(const needle__update *u, size_t table, size_t first, size_t count,
                            needle__field *root, needle_error *err)
{
    promotion p = {.count = count};
    for (size_t i = 0; i < count; i++) {
        const needle__indexed_column *column = &u->next.settings.columns[first + i];
        needle__path path;
        NEEDLE__TRY(needle__settings_locate(column, root, true, &path, err));
        const needle__path *old = needle__update_base_path(u, column);
        p.was[i] = old ? old->field : NULL;
        p.now[i] = path.field;
        if (column->operands) { /* needle__update_follow_expressions() has seen to it */
            p.now[i] = p.was[i];
            continue;
        }
        if (!p.was[i] || !p.now[i])
            return NEEDLE_OK;
        needle__field kept = *path.field;
        needle__key_keep_spelling(p.was[i], &kept);
        if (!needle__field_same(&kept, path.field, NEEDLE__BY_ID))
            p.respelled = column;
        else if (needle__key_has_first_unit(&kept))
            ((needle__field *)path.field)->precision = kept.precision;
    }
    needle_status st = p.respelled ? check_keys(u, table, &p, err) : NEEDLE_OK;
    needle__buf_release(&p.text);
    needle__buf_release(&p.key);
    return st;
}

needle_status needle__key_promotion_follow(needle__update *u, const needle__field *table,
                                           const needle__field **out, needle_error *err)
{
    const needle__settings *settings = &u->next.settings;
    needle__field *root = needle__arena_alloc(&u->arena, 1, sizeof *root);
    if (!root || !needle__field_copy(&u->arena, table, root))
        return needle__no_memory(err);
    NEEDLE__TRY(follow(u, NEEDLE__TABLE_KEYS, 0, settings->spec.key_column_count, root, err));
    for (size_t i = 0; i < settings->spec.dimension_count; i++)
        NEEDLE__TRY(
            follow(u, NEEDLE__TABLE_DIMENSIONS + i, needle__settings_dimension(settings, i), 1, root, err));
    *out = root;
    return NEEDLE_OK;
}
