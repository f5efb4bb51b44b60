"""The proxy as HTTP sees it: the server that faces the program, and the way on to where a request was going."""
