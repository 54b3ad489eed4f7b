/* Fencing: only the catalog that owns a store may write, since any other would delete the owner's files.
 *
 * A write reads the store's marker first, and goes ahead if that names this catalog and a commit of its
 * history. A commit is recorded in the marker after it has landed, so the marker is never ahead of its owner.
 * A crash may leave it behind; but it is brought up to date before any deletion, so every catalog that it
 * admits knows of every removal whose files may be gone. */
#ifndef NEEDLE_CATALOG_FENCE_H
#define NEEDLE_CATALOG_FENCE_H

#include "catalog/transaction.h"

/* A NEEDLE__WRITING transaction. NEEDLE_ESTOREACCESS, with nothing changed, unless the catalog is the owner.
 */
needle_status needle__fence_write(needle__catalog *catalog, needle__transaction_fn body, void *context,
                                  const needle__control *control, needle_error *err);

/* A fenced write of one statement. Unless `rows` is NULL, *rows counts the rows returned or changed. */
needle_status needle__fence_run(needle__catalog *catalog, const needle__statement *statement, uint64_t *rows,
                                const needle__control *control, needle_error *err);

/* Whether the catalog was found to be the owner within the last second. */
bool needle__fence_just_passed(const needle__catalog *catalog);

/* Records the commits whose record was put off. */
void needle__fence_flush(needle__catalog *catalog);

/* Makes a new lake's catalog the owner of its store, in the transaction that makes it. NEEDLE_EEXISTS if the
 * store is in use. */
needle_status needle__fence_claim(const needle__catalog *catalog, needle__db *db, needle_error *err);

/* NEEDLE_ESTOREACCESS unless this catalog owns its store, as every write also finds. Call it between reading
 * what is to be deleted and deleting it: it records the newest commit in the store. */
needle_status needle__fence_confirm_owner(needle__catalog *catalog, const needle__control *control,
                                          needle_error *err);

/* The same at most once a second, for a long run of deletions that began with the call above, or to
 * refuse work before it starts. */
needle_status needle__fence_recheck_owner(needle__catalog *catalog, const needle__control *control,
                                          needle_error *err);

#endif
