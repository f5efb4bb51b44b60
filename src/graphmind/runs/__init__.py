"""What an agent did: recorded runs, their store and the questions asked of them."""
