"""Load a .qlr, and tell which of its layers are valid."""

import sys

from session import finish, load_layer_file

finish([entry.layer().isValid() for entry in load_layer_file(sys.argv[1]).findLayers()])
