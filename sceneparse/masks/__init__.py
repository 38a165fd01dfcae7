"""Soft masks of what each surface is made of: the one stage that goes back to the photo and its evidence."""
