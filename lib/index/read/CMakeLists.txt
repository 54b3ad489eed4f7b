needle_sources(
  find.c find_included.c find_relocation.c key_sources.c key_stats.c ping.c probe.c purge.c snapshot.c
  stats.c)
needle_sources(catch_up.c presence.c)
