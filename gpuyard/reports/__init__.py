"""Results for people to read: wording, figures, and pages that work offline."""
