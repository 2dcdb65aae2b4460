"""A throwaway server with an invented user, whose mail goes through the real services."""
