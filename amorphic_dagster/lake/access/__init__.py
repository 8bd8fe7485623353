"""Who may see and change what: one policy, its enforcement, and the audit log."""
