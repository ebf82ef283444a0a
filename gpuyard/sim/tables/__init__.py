"""The state's records, and the queues, heaps and lists that are kept in them."""
