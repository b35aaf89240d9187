"""A listing or a reason for every URL: tables in, table out. Start at decisions.py."""
