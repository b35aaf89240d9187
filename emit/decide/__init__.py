"""From traffic and pages to a reason or a listing for every URL. Start at decisions.py."""
