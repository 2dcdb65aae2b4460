"""Fits mail to the screen, delivers it, and carries out replies."""
