needle_sources(advise.c commands.c costs.c miniature.c survey.c values.c)
