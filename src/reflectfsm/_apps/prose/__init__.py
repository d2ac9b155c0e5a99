"""`lint` and `fix`: a file as a `document`, whose each `section` is one run of the machine."""
