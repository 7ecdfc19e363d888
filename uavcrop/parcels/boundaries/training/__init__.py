"""How the boundary network learns: from labelled scenes, and from mosaics that are made up."""
