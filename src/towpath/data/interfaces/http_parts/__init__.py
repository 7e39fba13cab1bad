"""The parts of `http`. All but `settings` are imported on first use, since httpx2 takes a while to load."""
