"""What the models are asked: the plan of a rewrite, its wording, and how its answer goes in."""
