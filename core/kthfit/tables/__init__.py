"""From a table with text, dates and gaps to the numbers of a regression. It loads pandas."""
