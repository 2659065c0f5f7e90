"""Results for people to read: a screen of text, and pages that work offline."""
