"""The default learner: a prior that every user shares, and what each user adds to it.

A feature is named "topic.detail". The topic is the unit in which a score is explained.
"""
