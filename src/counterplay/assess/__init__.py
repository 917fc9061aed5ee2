"""The main job, and the only place where the engines meet."""
