"""The server code and static files that the customer screen and the administration UI share."""
