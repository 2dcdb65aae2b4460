"""Turns what the user did, or didn't do, into labels."""
