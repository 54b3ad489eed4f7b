/* All of libneedle's API. core.h states the conventions. */
#ifndef NEEDLE_NEEDLE_H
#define NEEDLE_NEEDLE_H

#include <needle/advise.h>
#include <needle/arrow.h>
#include <needle/auth.h>
#include <needle/commit.h>
#include <needle/core.h>
#include <needle/feed.h>
#include <needle/follow.h>
#include <needle/format.h>
#include <needle/iceberg.h>
#include <needle/iceberg_rewrite.h>
#include <needle/index.h>
#include <needle/ingest.h>
#include <needle/kafka.h>
#include <needle/lake.h>
#include <needle/parquet.h>
#include <needle/prepare.h>
#include <needle/publish.h>
#include <needle/query.h>
#include <needle/shares.h>
#include <needle/sql.h>
#include <needle/store.h>
#include <needle/table.h>
#include <needle/tenant.h>
#include <needle/upkeep.h>
#include <needle/writer.h>

#endif
