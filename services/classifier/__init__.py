"""Keeps each user's model: scores each message, explains it, learns from each label."""
