#include "lake/maintenance/upkeep.h"

#include "base/json.h"

needle_status needle__upkeep_begin(needle_lake *lake, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    needle__lake_invalidate(lake);
    return NEEDLE_OK;
}

needle_status needle__upkeep_end(needle_status st, needle__buf *json, char **report, needle_error *err)
{
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(json, report, err);
    needle__buf_release(json);
    return st;
}

void needle__upkeep_note_problem(needle__buf *problems, const char *table, const needle_error *problem)
{
    needle__json_open(problems, NULL, '{');
    needle__json_text(problems, "table", table);
    needle__json_text(problems, "error", needle_status_name(problem->status));
    needle__json_text(problems, "message", problem->message);
    needle__json_close(problems, '}');
}

void needle__upkeep_close_report(needle__buf *json, needle__buf *problems)
{
    needle__json_open(json, "problems", '[');
    needle__buf_append(json, problems->data, problems->size);
    needle__buf_text(json, "]}");
    json->failed |= problems->failed;
    needle__buf_release(problems);
}
