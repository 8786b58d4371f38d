"""What PG201 and PG202 share: how a list of messages is cut, and where it then goes."""
