#include "lake/read/damage.h"

#include <stdio.h>

#include "catalog/erasures.h"
#include "lake/state/pin.h"

enum { RANDOM_DIGITS = 32 };

bool needle__damage_names(const needle_error *problem, const needle__part *part)
{
    return strstr(problem->message, part->name) != NULL;
}

static void advise(needle_error *problem, const char *part_name, const char *first)
{
    needle_error cause = *problem;
    char *name = strstr(cause.message, part_name);
    char *advice = name ? strstr(name, "; ") : NULL;
    if (advice)
        *advice = '\0';
    needle__error_set(problem, cause.status, "%s; %srestore it, or run " NEEDLE__SALVAGE_COMMAND,
                      cause.message, first, part_name);
}

void needle__damage_advise(needle_error *problem, const char *part_name)
{
    advise(problem, part_name, "");
}

/* Finds the first "t<table>/<random digits>" that a suffix follows. */
static bool find_part_name(const char *message, char *name)
{
    for (const char *at = strchr(message, 't'); at; at = strchr(at + 1, 't')) {
        const char *slash = at + 1 + strspn(at + 1, "0123456789");
        if (slash == at + 1 || *slash != '/' || strspn(slash + 1, "0123456789abcdef") != RANDOM_DIGITS)
            continue;
        const char *end = slash + 1 + RANDOM_DIGITS;
        if (*end == '.')
            return snprintf(name, NEEDLE__PART_NAME_SIZE, "%.*s", (int)(end - at), at) <
                   NEEDLE__PART_NAME_SIZE;
    }
    return false;
}

void needle__damage_advise_reader(needle_error *failure)
{
    char name[NEEDLE__PART_NAME_SIZE];
    if (failure->status == NEEDLE_ECORRUPT && find_part_name(failure->message, name))
        advise(failure, name, "");
    if (failure->status == NEEDLE_ESTALE && find_part_name(failure->message, name))
        advise(failure, name, "try again, since its part may have been replaced and deleted; otherwise ");
}

void needle__damage_note(needle_lake *lake, needle_error *problem, const needle__control *control)
{
    char name[NEEDLE__PART_NAME_SIZE];
    bool live = false;
    if (!needle__damage_is_possible(problem->status) || !find_part_name(problem->message, name))
        return;
    /* The problem is reported whether or not the catalog takes the record. */
    (void)needle__erasure_note_damage((needle__records){lake->catalog, NULL, control}, name, &live, NULL);
    if (live)
        needle__damage_advise(problem, name);
}

needle_status needle__damage_check_live(needle_lake *lake, const needle__part *part, bool *live,
                                        const needle__control *control, needle_error *err)
{
    needle__pinned now;
    needle__lake_invalidate(lake);
    needle_status st = needle__lake_pin(lake, NULL, part->table_id, NULL, &now, control, err);
    *live = needle__pinned_part(&now, part->id) != NULL;
    needle__pinned_release(&now);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* its table has been dropped */
}

bool needle__damage_blames_part(needle_status st)
{
    return st == NEEDLE_ECORRUPT || st == NEEDLE_ESTALE || st == NEEDLE_ENOTFOUND ||
           st == NEEDLE_EUNSUPPORTED || st == NEEDLE_EVERSION || st == NEEDLE_ELIMIT;
}

bool needle__damage_is_possible(needle_status st)
{
    return needle__damage_blames_part(st) || st == NEEDLE_EIO;
}
