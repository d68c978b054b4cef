"""The public Python interface. It checks arguments, and converts DataArrays to chunks and back."""
