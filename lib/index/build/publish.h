/* Writing the objects of an update, and then publishing them by replacing the registry. */
#ifndef NEEDLE_INDEX_BUILD_PUBLISH_H
#define NEEDLE_INDEX_BUILD_PUBLISH_H

#include "index/build/update.h"

/* Writes a builder as an object. A checkpoint has a `note`, and cannot be cancelled. */
needle_status needle__update_write(const needle__update *update, needle__builder *builder,
                                   needle__ref_kind kind, const needle__buf *note, needle__ref *ref,
                                   needle_error *err);

/* NEEDLE_EEXISTS if a fragment with live files has the name that the caller chose. */
needle_status needle__update_check_name(const needle__update *update, needle_error *err);

/* Both add a fragment with empty marks to the end of the draft. The first takes objects that exist, and
 * the second writes a builder. */
needle_status needle__update_attach(needle__update *update, const needle__ref *objects, size_t object_count,
                                    needle_error *err);

needle_status needle__update_add(needle__update *update, needle__builder *builder, needle_error *err);

/* Writes the draft as the sections of a state. `schema` may be NULL. */
needle_status needle__update_write_state(const needle__update *update, const needle__field *schema,
                                         needle__object_writer *writer, needle_error *err);

/* Writes the state, replaces the registry, and sweeps away the objects that no reader needs. */
needle_status needle__update_publish(needle__update *update, needle_error *err);

/* Ends a JSON report with `fragment`, `seconds` and the index's stats. It takes `json` over, and `report`
 * may be NULL. */
needle_status needle__update_report(needle__update *update, needle__buf *json, char **report,
                                    needle_error *err);

#endif
