/* Resolves a column name that a user typed, such as "a.b", to a field, and explains a name that is missing.
 */
#include "column/field.h"
#include "column/names.h"

enum { LISTED_NAMES_BYTES = 400 };

/* Tries the longest name first. `deepest` keeps the last nested or JSON field that the text led into. */
static bool descend(const needle__field *parent, const char *text, size_t depth, needle__path *out,
                    const needle__field **deepest)
{
    if (needle__field_is_nested(parent) || parent->type == NEEDLE__JSON)
        *deepest = parent;
    if (parent->type != NEEDLE__STRUCT || depth == NEEDLE__MAX_DEPTH)
        return false;
    for (size_t size = strlen(text) + 1; size-- > 0;) {
        ptrdiff_t at =
            text[size] == '\0' || text[size] == '.' ? needle__name_find_sized(parent, text, size) : -1;
        if (at < 0)
            continue;
        out->steps[depth] = (uint32_t)at;
        out->depth = depth + 1;
        out->field = &parent->children[at];
        if (text[size] == '\0' || descend(out->field, text + size + 1, depth + 1, out, deepest))
            return true;
    }
    return false;
}

static needle_status missing(const needle__field *parent, const char *owner, const char *name,
                             needle_error *err)
{
    needle__buf names = {0};
    size_t i = 0;
    for (; i < parent->child_count && names.size < LISTED_NAMES_BYTES; i++)
        needle__buf_printf(&names, "%s%s", i ? ", " : "", parent->children[i].name);
    if (i < parent->child_count)
        needle__buf_printf(&names, " and %zu more", parent->child_count - i);
    const char *list = i ? needle__buf_string(&names) : "none";
    if (owner)
        needle__error_set(err, NEEDLE_EINVAL, "no column \"%s\"; the fields of \"%s\" are: %s", name, owner,
                          list);
    else
        needle__error_set(err, NEEDLE_EINVAL, "no column \"%s\"; the columns are: %s", name, list);
    needle__buf_release(&names);
    return NEEDLE_EINVAL;
}

needle_status needle__field_resolve(const needle__field *root, const char *text, needle__path *out,
                                    needle_error *err)
{
    const needle__field *deepest = root;
    if (descend(root, text, 0, out, &deepest))
        return NEEDLE_OK;
    out->field = NULL;
    out->depth = 0;
    if (deepest->type == NEEDLE__LIST || deepest->type == NEEDLE__MAP)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "\"%s\" lies inside the %s \"%s\", where a row has any number of values; only a column "
            "or a field of a struct can be named",
            text, deepest->type == NEEDLE__LIST ? "list" : "map", deepest->name);
    if (deepest->type == NEEDLE__JSON)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "\"%s\" lies inside \"%s\", which is one column of JSON; only a column or a field "
            "of a struct can be named",
            text, deepest->name);
    return missing(deepest, deepest == root ? NULL : deepest->name, text, err);
}

needle_status needle__field_missing(const needle__field *root, const char *name, needle_error *err)
{
    return missing(root, NULL, name, err);
}
