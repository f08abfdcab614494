# Two applications on one design give the jobs intranet.Linkchecker, intranet.Reindex and the same for extranet.
applications:
  intranet: {design: designs/cms}
  extranet: {design: designs/cms}
