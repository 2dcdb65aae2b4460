"""EmailValet learns which mail you want at once, and sends it to a small device."""
