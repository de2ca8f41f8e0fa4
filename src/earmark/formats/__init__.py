"""Reading and writing events, scores and the tables that hold them."""
