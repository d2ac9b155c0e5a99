"""`lint` and `fix`: a `document` is judged and mended by `runs`, under the rules of `mending`."""
