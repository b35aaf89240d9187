"""The report: one HTML page with CSV files beside it, for each site, from the stored decisions."""
