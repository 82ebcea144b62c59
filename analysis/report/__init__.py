"""A study as a page, figures and spreadsheets."""
