"""The ways to reach a device. Each kind is a function that sends one page."""
