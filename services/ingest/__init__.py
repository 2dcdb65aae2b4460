"""Accepts mail, parses it once, and publishes it."""
