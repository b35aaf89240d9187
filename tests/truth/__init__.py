"""Real applications, whose true pages and true edits are known, against the real product."""
