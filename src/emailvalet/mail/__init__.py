"""Reading mail: messages, mailboxes, and the new text among quotes."""
