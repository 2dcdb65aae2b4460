"""The limit that `emailvalet submit` needs, where it can be had without loading a parser."""

MAX_BYTES = 50 * 1024 * 1024
