"""The four services. They share the log and the accounts, and never import each other."""
