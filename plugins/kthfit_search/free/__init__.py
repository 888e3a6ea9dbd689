"""LMS and LTS fits with no restriction and no penalty."""
