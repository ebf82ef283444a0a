"""Tables, numbers and dates, as people and programs save them."""
