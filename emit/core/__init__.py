"""What every layer shares: the workspace, the catalog, and the columns of their tables."""
