"""`suggest`: proposes lines for the rule files, with their evidence."""
