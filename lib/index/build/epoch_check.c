#include "index/build/epoch_check.h"

#include "store/uri.h"

needle_status needle__epoch_check_batch(const needle__settings *settings, const needle__column *times,
                                        uint32_t *flags, needle_error *err)
{
    needle__epoch_unit given = settings->epoch_unit, unit = given ? given : NEEDLE__EPOCH_MS;
    needle__type type = times->field->type;
    for (size_t row = 0; (type == NEEDLE__INT || type == NEEDLE__UINT) && row < times->length; row++) {
        int64_t number = needle__column_int(times, row); /* 0 for a null */
        needle__epoch_unit likelier = needle__epoch_likelier(number, unit);
        if (likelier == NEEDLE__EPOCH_NONE || (number < 0 && type == NEEDLE__UINT))
            continue;
        if (likelier < given) {
            *flags |= NEEDLE__FILE_ODD_TIMES;
            continue;
        }
        needle_status st = needle__epoch_check(number, unit, err);
        return needle__error_prefix(err, st, "the time column \"%s\"%s", times->field->name,
                                    given ? " must have one unit in all files" : "");
    }
    return NEEDLE_OK;
}

/* Gives the URI of a file with odd times, or NULL. */
static needle_status find_odd(const needle__update *u, const needle__fragment *fragment, const char **out,
                              needle_error *err)
{
    *out = NULL;
    for (uint64_t i = 0; !*out && i < fragment->file_count; i++) {
        needle__file_entry file;
        NEEDLE__TRY(needle__fragment_file(fragment, i, &file, &u->job.control, err));
        if (file.record->flags & NEEDLE__FILE_ODD_TIMES)
            *out = file.uri;
    }
    return NEEDLE_OK;
}

needle_status needle__epoch_check_added(const needle__update *u, needle_error *err)
{
    const char *added = NULL, *earlier = NULL;
    if (u->base && u->added && !u->epoch_unit_given)
        NEEDLE__TRY(find_odd(u, u->added, &added, err));
    for (size_t i = 0; added && !earlier && i < u->base->registry.fragment_count; i++)
        NEEDLE__TRY(find_odd(u, u->base->fragments[i], &earlier, err));
    if (!added || earlier)
        return NEEDLE_OK;
    const char *unit = u->next.settings.spec.epoch_unit;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "%s: the index counts time in %s, but this file has numbers that lie near 1970-01-01 in that "
        "unit, and are plausible in a coarser one; rewrite it, or confirm them with --epoch-unit %s",
        needle__uri_show(added).text, unit, unit);
}
