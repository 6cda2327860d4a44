"""Inside the job: ticks go in, and samples and evidence come out. Nothing here judges."""
