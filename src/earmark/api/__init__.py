"""The public verbs. `earmark` exports them, and each command calls one."""
