"""What a page is called, what kind of thing a URL is, and where a page hangs in its site."""
