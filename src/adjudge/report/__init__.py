"""Plain data becomes the HTML page and the plots."""
