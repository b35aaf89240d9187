"""The report: one HTML page and one CSV file for each site, from the stored decisions."""
