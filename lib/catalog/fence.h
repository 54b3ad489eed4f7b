/* Fencing lets only the catalog that owns a store write to it. Any other catalog, such as a copy or an old
 * backup, would delete the owner's files as garbage.
 *
 * A write first reads the store's owner marker (owner_marker.h). It goes ahead if the marker names this
 * catalog and a commit in this catalog's history. A commit is recorded in the marker after it has landed, so
 * the marker is never ahead of its owner. A crash may leave the marker behind, but the marker is brought up
 * to date before any deletion. So every catalog that the marker admits knows of every removed part whose
 * files may be gone. */
#ifndef NEEDLE_CATALOG_FENCE_H
#define NEEDLE_CATALOG_FENCE_H

#include "catalog/transaction.h"

/* Runs a writing transaction if the catalog owns its store. Otherwise it changes nothing, and returns
 * NEEDLE_ESTOREACCESS. */
needle_status needle__fence_write(needle__catalog *catalog, needle__transaction_fn body, void *context,
                                  const needle__control *control, needle_error *err);

/* A fenced write of one statement. Unless `rows` is NULL, *rows counts the rows returned or changed. */
needle_status needle__fence_run(needle__catalog *catalog, const needle__statement *statement, uint64_t *rows,
                                const needle__control *control, needle_error *err);

/* Whether the catalog was found to be the owner within the last second. */
bool needle__fence_just_passed(const needle__catalog *catalog);

/* Brings the marker up to date if recording a commit was put off. */
void needle__fence_flush(needle__catalog *catalog);

/* Makes a new catalog the owner of its store, inside the transaction that creates the catalog. Returns
 * NEEDLE_EEXISTS if the store is in use. */
needle_status needle__fence_claim(const needle__catalog *catalog, needle__db *db, needle_error *err);

/* Returns NEEDLE_ESTOREACCESS unless this catalog owns its store, and records the newest commit in the
 * marker. Call it after reading what is to be deleted, and before deleting it. */
needle_status needle__fence_confirm_owner(needle__catalog *catalog, const needle__control *control,
                                          needle_error *err);

/* Calls needle__fence_confirm_owner() at most once a second. Use it during a long series of deletions that
 * began with that function, or to refuse work before the work starts. */
needle_status needle__fence_recheck_owner(needle__catalog *catalog, const needle__control *control,
                                          needle_error *err);

#endif
