"""The mark by which a published file is known to be ours, even after DataDir is lost."""

MARK = "<?generator traffic-sitemap?>"
