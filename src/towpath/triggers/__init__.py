"""What starts runs without a person asking, and what is said when they go wrong. Only a server has them."""
