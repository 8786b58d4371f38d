"""A few lines of code for each piece of advice, as a failure shows them."""

MENDED_CODE: dict[str, str] = {}
