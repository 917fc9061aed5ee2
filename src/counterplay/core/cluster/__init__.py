"""Work on a Dask cluster that the user names."""
