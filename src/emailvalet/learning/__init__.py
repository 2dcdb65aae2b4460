"""Features, learners and evaluation. No I/O, and river's estimator API."""
