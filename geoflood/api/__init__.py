"""The public functions. They check arguments, and turn DataArrays into chunks and back."""
