"""What a generation learns of a site's URLs, so that its owner need write no rule."""
