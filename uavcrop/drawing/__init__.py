"""Pages, frames, legends, colours and lettering, for every picture that uavcrop draws."""
