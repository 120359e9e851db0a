"""`heedful eval` and `heedful calibrate`: the hearing and a policy, scored on labelled clips."""
