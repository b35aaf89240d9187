"""What is stored of each site: one SQLite file, and the Parquet tables that it names."""
