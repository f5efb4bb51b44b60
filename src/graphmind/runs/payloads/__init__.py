"""The inputs and outputs of calls: encoding, masking, shortening and comparing them."""
