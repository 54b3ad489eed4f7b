needle_sources(find.c key_stats.c ping.c probe.c relocation.c snapshot.c stats.c)
