needle_sources(
  backlog.c compaction_picker.c erase.c gc.c masking.c publications.c receipt.c retention.c
  scheduler.c table_set.c upkeep.c verify.c)
if(NEEDLE_WITH_WRITER)
  needle_sources(compact.c materialize.c part_merge.c placement.c salvage.c salvage_rows.c view_advance.c)
else()
  needle_sources(compact_off.c)
endif()
