"""The site model, which tells an edit of one page from a change of the site around it."""
