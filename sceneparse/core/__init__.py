"""Plain records, errors and ray geometry, shared by every stage."""
