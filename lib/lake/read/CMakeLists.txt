needle_sources(
  access.c change_feed.c damage.c dimensions.c key_scope.c logical_tables.c part_hits.c part_read.c
  part_scan.c report.c)
needle_sources(table_list.c)
