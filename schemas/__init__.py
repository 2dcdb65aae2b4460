"""What crosses a boundary: messages, events, settings and API bodies."""
