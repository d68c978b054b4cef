"""The one mechanism for every size: chunks, a store for them, and passes over them."""
