/* Keys and dimensions as users define them: a key path (column/key_elements.h), or an expression over key
 * paths, which are its operands.
 *
 * An expression is compiled against the types that its operands have in the rows at hand, since the files of
 * a lake may differ in them. An operand that lies inside a list is taken element by element. So is an
 * operand that is a list, unless the expression can take the whole list, as length() does. */
#ifndef NEEDLE_EXPR_KEY_EXPR_H
#define NEEDLE_EXPR_KEY_EXPR_H

#include "column/key_elements.h"
#include "expr/expr.h"

enum { NEEDLE__MAX_OPERANDS = 32 };

typedef struct {
    const char *name; /* what follows AS, or else all of `text` */
    const char *text; /* the definition without ":sorted" */
    bool sorted;
    const char *expression; /* NULL for a key path; each operand is one name in it */
    /* The key paths that it may read. The first is `text` itself: a column of that very name outranks the
     * expression. A key path has no other. */
    const char *const *operands;
    size_t operand_count;
} needle__key_definition;

/* Parses "PATH" or "EXPRESSION [AS NAME]", either of which may end in ":sorted" if `sortable`. Without AS,
 * text is an expression only if it starts with a function, CAST or CASE. The result lives in `arena`. */
needle_status needle__key_definition_parse(needle__arena *arena, const char *text, bool sortable,
                                           needle__key_definition *out, needle_error *err);

/* Where an operand lies in a schema. */
typedef struct {
    needle__path path;   /* `field` is NULL if the schema lacks the operand */
    const char *members; /* NULL, or the members of JSON that follow the path */
} needle__operand_path;

/* A definition with its place in a schema. */
typedef struct {
    const needle__key_definition *definition;
    needle__operand_path *operands;
    const needle__field *type; /* of the values; it is never nested */
} needle__key_source;

/* Finds the operands in `root` by name. */
needle_status needle__key_source_find(needle__arena *arena, const needle__key_definition *definition,
                                      const needle__field *root, needle__key_source *out, needle_error *err);

/* Sets the source's type, and forgets the operands that it does not read. If `root` is NULL, a missing
 * operand is null. Otherwise it is NEEDLE_EINVAL, and the message lists the columns of `root`. */
needle_status needle__key_source_check(needle__arena *arena, needle__key_source *source,
                                       const needle__field *root, needle_error *err);

/* Whether a checked source is a column or a field of a struct, as it is stored. */
bool needle__key_source_is_column(const needle__key_source *source, const needle__field *root);

/* Gives a checked source's name and its path in `root`. A key path goes by the names that its columns have
 * there. An expression goes by its own name, and its path has no steps, but only its type. */
needle_status needle__key_source_describe(needle__arena *arena, const needle__key_source *source,
                                          const needle__field *root, const char **name, needle__path *path,
                                          needle_error *err);

/* Appends the source's definition, with its operands' columns called as they are in `renamed`. That is a
 * later version of `root`, and columns pair by id. NEEDLE_EINVAL names a column that is gone. */
needle_status needle__key_source_respell(const needle__key_source *source, const needle__field *root,
                                         const needle__field *renamed, needle__buf *out, needle_error *err);

/* Computes the elements of `row_count` rows from those of each operand, which it overwrites. An element for
 * which the expression fails is null, and `failure`, unless it is NULL, records the first. */
needle_status needle__key_definition_eval(needle__element_room *room,
                                          const needle__key_definition *definition,
                                          needle__elements *operands, size_t row_count, needle__elements *out,
                                          needle__expr_failure *failure, needle_error *err);

/* Computes the elements of a batch. columns[i] is the top-level column of operand i, if that exists. */
needle_status needle__key_source_eval(needle__element_room *room, const needle__key_source *source,
                                      const needle__column *const *columns, size_t row_count,
                                      needle__elements *out, needle_error *err);

#endif
