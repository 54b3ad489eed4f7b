needle_sources(
  absorb.c aggregates.c binding.c build.c builder.c census.c compact.c covering.c diff.c feed.c
  find.c forget.c fragment.c gather.c home.c mirror.c object.c object_writer.c piece.c ping.c plan.c
  postings_read.c postings_write.c probe.c publish.c reading.c registry.c rivals.c schema.c
  settings.c shares.c snapshot.c state.c stats.c tally.c update.c verify.c)
needle_sources(moved_files.c object_watch.c relocation.c)
needle_sources(iceberg.c)
needle_sources(folders.c null_columns.c promotion.c skipped.c survey.c times.c union.c)
